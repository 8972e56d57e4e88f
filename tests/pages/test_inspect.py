import pandas as pd
import pytest

from traitshot.model.evidence import Trait
from traitshot.model.model import Model


def test_a_saved_model_shows_its_traits_with_their_scores(cli, awkward_model, tmp_path):
    model = Model.load(awkward_model)
    model.manifest.classes[-1].traits = [Trait(text="pale\x1b[2J", score=-0.25), Trait(text="=wide")]
    model.save(tmp_path)
    options = ["inspect", "traits", "--model", tmp_path, "--class", "Sky Blue"]
    assert cli(*options).out.splitlines()[2].split() == ["sky_blue", "pale", "[2J", "-0.250"]
    assert cli(*options, "--csv").out.splitlines()[::2] == ["label,text,score", "sky_blue,'=wide,"]


def test_the_unlabelled_table_is_shown_or_its_absence_is_explained(cli, tmp_path):
    pd.DataFrame().to_parquet(file := tmp_path / "unlabelled.parquet")
    with pytest.raises(SystemExit, match="no unlabelled photos"):
        cli("inspect", "unlabelled", "--artifacts", tmp_path)
    pd.DataFrame({"method": ["fusion"], "pool": [50]}).to_parquet(file)
    assert cli("inspect", "unlabelled", "--artifacts", tmp_path, "--csv").out == "method,pool\nfusion,50\n"


LONG = "Tomato_Spider_mites_Two_spotted_spider_mite"


@pytest.fixture
def inspect(cli, tmp_path):
    tables = {
        "classes": {"label": [LONG, "bag"], "name": ["mites", "bag"]},
        "clusters": {
            "cluster": [0] * 12 + [1],
            "name": ["webs"] * 12 + ["handles"],
            "text": [f"fine web {number}" for number in range(12)] + ["a handle"],
            "label": [LONG] * 12 + ["bag"],
            "centrality": 0.5,
        },
        "properties": {"label": [LONG, "bag"], "rank": 1, "cluster": [0, 1], "text": ["fine web 11", "a handle"]},
        "cluster_scores": {"label": [LONG, LONG, "bag", "bag"], "cluster": [0, 1] * 2, "score": [0.8, -0.5, 0.1, 0.6]},
        "suspects": {"path": [f"{LONG}/{n}.jpg" for n in range(30)], "label": LONG, "looks_like": "bag", "margin": 0.5},
    }
    for name, columns in tables.items():
        pd.DataFrame(columns).to_parquet(tmp_path / f"{name}.parquet")
    return lambda *words: cli("inspect", *words, "--artifacts", tmp_path).out.splitlines()


@pytest.mark.parametrize("terminal", ["0", "1"])
def test_every_suspect_is_listed_and_no_word_is_broken(inspect, monkeypatch, terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", terminal)
    monkeypatch.setenv("COLUMNS", "60")
    rows = [line.split() for line in inspect("suspects")[2:]]
    assert rows == [[f"{LONG}/{number}.jpg", LONG, "bag", "0.500"] for number in range(30)]


def test_a_whole_cluster_is_shown_by_its_number_or_its_name(inspect):
    rows = inspect("clusters", "--cluster", "0", "--csv")
    assert len(rows) == 13 and rows[-1] == f"0,webs,fine web 11,0.5,{LONG},{LONG}"
    assert inspect("clusters", "--cluster", "Webs", "--csv") == rows
    with pytest.raises(SystemExit, match="no cluster '7'"):
        inspect("clusters", "--cluster", "7")


def test_the_matrix_has_each_classs_score_for_each_cluster(inspect):
    assert inspect("clusters", "--matrix", "--csv") == ["label,0: webs,1: handles", f"{LONG},0.8,-0.5", "bag,0.1,0.6"]
    assert inspect("clusters", "--matrix", "--class", "bag")[2].split() == ["bag", "0.10", "0.60*"]
