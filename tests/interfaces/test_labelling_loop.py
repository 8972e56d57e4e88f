"""From a pile to a model: `suggest`, `fit --unlabelled`, and the benchmark's rows with a pool."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from torch.nn import functional as F

from tests.samples import Blobs, picture, write_photos
from traitshot import FewShotClassifier
from traitshot.data.index import index_data
from traitshot.data.splits import query_set
from traitshot.labelling import coverage
from traitshot.labelling.suggestions import choose
from traitshot.methods.registry import method_named
from traitshot.model.calibrating import calibrate
from traitshot.model.model import Model
from traitshot.model.piles import Pile


@pytest.fixture
def on_tiny(tiny):
    return ["--backbone", tiny, "-S", "extra_encoders=[]"]


@pytest.fixture(scope="module")
def pile(tmp_path_factory):
    """The folders are only there for the tests to label by."""
    return write_photos(tmp_path_factory.mktemp("pile"), {"red": 20, "green": 16, "blue": 4}, seed=2)


def fill_in(file):
    table = pd.read_csv(file)
    table.assign(label=[Path(path).parent.name for path in table["path"]]).to_csv(file, index=False)
    return pd.read_csv(file)


def test_two_rounds_of_suggestions_encode_once_and_give_an_estimate(cli, pile, on_tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(pile)
    cli("suggest", ".", "-n", 6, "-o", tmp_path / "one.csv", *on_tiny)
    assert pd.read_csv(tmp_path / "one.csv")[["label", "guess"]].isna().all(axis=None)
    first = fill_in(tmp_path / "one.csv")
    assert set(first["label"]) == {"red", "green", "blue"}

    monkeypatch.chdir(tmp_path)
    cli("fit", "one.csv", "-o", "model", *on_tiny)
    estimate = Model.load(tmp_path / "model").manifest.calibration.estimate
    assert (estimate.pile, estimate.photos) == (34, 6)
    assert "Encoded 0 image views" in cli("suggest", pile, "-n", 99, "--model", "model", "-o", "two.csv").err
    second = fill_in(tmp_path / "two.csv")
    assert len(second) == 34
    assert not set(first["path"]) & set(second["path"])
    assert (second["guess"] == second["label"]).all()


def test_a_model_depends_on_its_table_and_not_on_what_suggest_left_in_the_store(
    cli, pile, on_tiny, tmp_path, monkeypatch
):
    cli("suggest", pile, "-n", 12, "-o", table := tmp_path / "one.csv", *on_tiny)
    fill_in(table)
    assert "You can stop labelling" in cli("fit", table, "-o", tmp_path / "after", *on_tiny).out
    monkeypatch.setenv("TRAITSHOT_CACHE", str(tmp_path / "empty"))
    cli("fit", table, "-o", tmp_path / "alone", *on_tiny)
    after, alone = (Model.load(tmp_path / name).manifest.calibration for name in ("after", "alone"))
    assert after.estimate == alone.estimate
    assert after.unknown_below == pytest.approx(alone.unknown_below, abs=0.01)  # other batches round otherwise


def test_a_pile_that_the_shell_expanded_still_gives_an_estimate(cli, pile, on_tiny, tmp_path):
    cli("suggest", *pile.rglob("*.png"), "-n", 6, "-o", table := tmp_path / "one.csv", *on_tiny)
    fill_in(table)
    assert "on 34 photos of the pile" in cli("fit", table, "-o", tmp_path / "model", *on_tiny).out


def test_a_table_that_moves_with_its_pile_or_without_it_keeps_its_estimate(cli, classifier, pile, on_tiny, tmp_path):
    shutil.copytree(pile, tmp_path / "old/pile")
    cli("suggest", tmp_path / "old/pile", "-n", 6, "-o", table := tmp_path / "old/one.csv", *on_tiny)
    fill_in(table)
    alone = classifier().fit(shutil.copy(table, tmp_path)).model_.manifest.calibration.estimate
    table = table.parent.rename(tmp_path / "new") / table.name
    cli("fit", table, "-o", tmp_path / "model", *on_tiny)
    assert alone.pile == 34
    assert Model.load(tmp_path / "model").manifest.calibration.estimate == alone
    assert classifier().fit(table).estimate_ == alone.accuracy


def test_the_advice_is_to_go_on_while_more_labels_would_help():
    blobs, fit = Blobs(6, noise=2.5, text_noise=5), method_named("fusion").fit
    pile, gains = Pile(blobs.support([80] * 6).plain(slice(None)), 1), {}
    for shots in (4, 8, 64, 128):
        head = fit(task := blobs.task(blobs.support([shots] * 6)))
        gains[shots] = calibrate(head, fit, task, pile).estimate, 100 * float(blobs.recalls(head).mean())
    assert gains[4][0].advice.startswith("Go on")
    assert gains[8][1] - gains[4][1] > 2
    assert gains[64][0].gain < gains[4][0].gain / 3
    assert gains[128][1] - gains[64][1] < 2


def test_suggest_replaces_its_own_table_but_not_one_with_a_label(cli, pile, on_tiny, tmp_path):
    arguments = ["suggest", pile, "-n", 3, "-o", file := tmp_path / "next.csv", *on_tiny]
    cli(*arguments)
    cli(*arguments)
    file.write_text(filled := file.read_text().replace(",,", ",red,", 1))
    with pytest.raises(SystemExit, match="may hold your own work"):
        cli(*arguments)
    assert file.read_text() == filled


def test_suggestions_find_a_rare_class():
    support = Blobs(5).support([150, 150, 150, 150, 8])
    assert 4 in support.labels[choose(support.plain(slice(None)), torch.ones(608, dtype=torch.bool), 6)]


def test_suggestions_find_a_group_that_the_model_is_sure_of_and_has_no_label_in():
    pile = Blobs(3).support([60] * 3)
    features, doubtful = pile.plain(slice(None)), torch.arange(180) % 60 < 10
    probabilities = (
        F.one_hot(pile.labels.clamp_max(1)).float().where(~doubtful[:, None] | (pile.labels == 2)[:, None], 0.5)
    )
    rows = choose(features, torch.ones(180, dtype=torch.bool), 1, probabilities, features["embedding"][[20, 80]])
    assert pile.labels[rows].tolist() == [2]


def test_a_pile_past_the_sample_gives_as_many_distinct_photos_as_asked(monkeypatch):
    monkeypatch.setattr(coverage, "CANDIDATES", 40)
    points = F.normalize(torch.randn(100, 8, generator=torch.Generator().manual_seed(0)), dim=-1)
    assert len(coverage.cover(points, torch.ones(100), points[:0], 90).unique()) == 90


def test_the_pool_has_no_labelled_test_or_broken_photo(cli, pile, on_tiny, tmp_path):
    write_photos(tmp_path / "data/train", {"red": 2, "green": 2, "blue": 2})
    write_photos(tmp_path / "data/test", {"red": 1, "green": 1, "blue": 1}, seed=1)
    shutil.copytree(pile, tmp_path / "pool")
    shutil.copy(tmp_path / "data/train/red/0.png", tmp_path / "pool/support.png")
    shutil.copy(tmp_path / "data/test/red/0.png", tmp_path / "pool/query.png")
    (tmp_path / "pool/broken.png").write_text("not a photo")
    arguments = ["fit", tmp_path / "data", "--unlabelled", tmp_path / "pool", "-o", tmp_path / "model", *on_tiny]
    cli(*arguments)
    assert Model.load(tmp_path / "model").manifest.unlabelled == 40
    assert cli("predict", tmp_path / "model", tmp_path / "pool/query.png").out.splitlines()[1].split(",")[1] == "red"
    with pytest.raises(SystemExit, match="'gda' cannot learn from unlabelled photos"):
        cli(*arguments, "--method", "gda")


def test_evaluate_leaves_out_the_pool_unless_there_is_nothing_else(cli, pile, on_tiny, tmp_path):
    write_photos(tmp_path / "data", {"red": 1, "green": 1, "blue": 1})
    cli("fit", tmp_path / "data", "--unlabelled", pile / "red", "-o", model := tmp_path / "model", *on_tiny)
    metrics = json.loads(cli("evaluate", model, pile, "--json").out)
    assert (metrics["images"], metrics["left_out"]["in_pool"]) == (20, 20)

    cli("fit", tmp_path / "data", "--unlabelled", pile, "-o", model, *on_tiny)
    printed = cli("evaluate", model, pile)
    assert "on 40 photos" in printed.out
    assert "learned from all these photos without their labels" in printed.err


def test_the_benchmark_reports_runs_with_a_pool_apart(cli, photos, on_tiny, tmp_path):
    options = ["--shots", 1, "--seeds", 1, "--methods", "fusion,zero_shot", "-o", tmp_path, *on_tiny]
    assert "## With unlabelled photos" in cli("benchmark", photos, "--unlabelled", 2, *options).out
    assert pd.read_csv(tmp_path / "results.csv")["method"].tolist() == ["fusion", "zero_shot"]
    assert pd.read_csv(tmp_path / "unlabelled.csv")[["method", "unlabelled"]].to_numpy().tolist() == [["fusion", 6]]

    cli("benchmark", photos, "-S", f"unlabelled={photos}", *options)
    queries = len(query_set(index_data(photos).images))
    assert pd.read_csv(tmp_path / "unlabelled.csv")["unlabelled"].tolist() == [24 - 3 - queries]

    (tmp_path / "results.csv").write_text("sample,weight\n")
    with pytest.raises(SystemExit, match="may hold your own work"):
        cli("benchmark", photos, *options)


def test_words_and_a_pool_alone_give_a_model_that_exports(cli, pile, on_tiny, tmp_path):
    (words := tmp_path / "words.csv").write_text("label,text\nred,a ripe tomato\ngreen,fresh grass\nblue,a clear sky\n")
    cli("fit", "--unlabelled", pile, "--descriptions", words, "-o", tmp_path / "model", *on_tiny)
    assert Model.load(tmp_path / "model").manifest.unlabelled == 40
    assert len(cli("suggest", pile, "-n", 2, "--model", tmp_path / "model").out.splitlines()) == 3
    cli("export", tmp_path / "model", "-o", tmp_path / "model.onnx")
    pixels = np.stack([picture(colour, 77) for colour in ("red", "blue")])
    exported, _ = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"pixels": pixels})
    np.testing.assert_allclose(exported, FewShotClassifier.load(tmp_path / "model").predict_proba(pixels), atol=0.03)
