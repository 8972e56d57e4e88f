import io
import json
import shutil
import subprocess
import sys
from importlib import metadata

import pandas as pd
import pytest
from PIL import Image

from traitshot.core.store import Store, key_of


@pytest.fixture
def on_tiny(tiny):
    return ["--backbone", tiny, "-S", "extra_encoders=[]"]


@pytest.fixture(scope="module")
def model(fitted, tmp_path_factory):
    fitted.save(folder := tmp_path_factory.mktemp("model"))
    return folder


def test_help_and_inspect_never_import_torch():
    script = "import sys, traitshot.cli, traitshot.report.inspection; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_fit_reports_its_estimate_and_what_it_skipped(cli, photos, on_tiny, tmp_path):
    data = shutil.copytree(photos, tmp_path / "data")
    (data / "red/cut.png").write_bytes((data / "red/0.png").read_bytes()[:200])
    (data / "red/.DS_Store").touch()
    output = cli("fit", data, "-o", tmp_path / "model", *on_tiny).out
    assert "3 classes, 24 photos" in output
    assert "Estimated accuracy: 100.0%, and probably at least" in output
    assert pd.read_csv(tmp_path / "model/skipped.csv")["path"].tolist() == ["red/cut.png"]


def test_later_labels_correct_earlier_ones_and_a_lost_class_needs_force(cli, photos, on_tiny, tmp_path, capsys):
    model = tmp_path / "model"
    rows = "".join(f"{photos / f'red/{number}.png'},crimson\n" for number in range(3))
    (corrections := tmp_path / "corrections.csv").write_text(f"path,label\n{rows}")
    assert "4 classes, 24 photos" in cli("fit", photos, corrections, "-o", model, *on_tiny).out
    with pytest.raises(SystemExit, match="'crimson', which this data lacks"):
        cli("fit", photos, "-o", model, *on_tiny)
    assert "Encoded" not in capsys.readouterr().err
    assert "crimson" in (model / "model.json").read_text()
    assert "3 classes" in cli("fit", photos, "-o", model, "--force", *on_tiny).out


def test_words_and_a_pile_are_enough(cli, photos, on_tiny, tmp_path):
    (words := tmp_path / "traits.csv").write_text("label,text\nwarm,a glow\ncold,a haze\n")
    output = cli("fit", "--descriptions", words, "--unlabeled", photos, "-o", tmp_path / "model", *on_tiny).out
    assert "2 classes, 0 photos and 24 unlabelled" in output


def test_an_unreadable_photo_keeps_its_row(cli, model, new_photos, tmp_path):
    (broken := tmp_path / "broken.jpg").write_text("no")
    table = pd.read_csv(io.StringIO(cli("predict", model, broken, new_photos / "red", "--top", 2).out))
    assert list(table)[:5] == ["path", "label", "confidence", "label_2", "confidence_2"]
    assert table["label"].fillna("").tolist() == ["", "red", "red", "red"]
    assert table["error"][0] == "not an image in a supported format"


@pytest.mark.parametrize(
    ("suffix", "read"),
    [("csv", pd.read_csv), ("parquet", pd.read_parquet), ("jsonl", lambda path: pd.read_json(path, lines=True))],
)
def test_predictions_go_to_any_table_format(cli, model, new_photos, tmp_path, suffix, read):
    cli("predict", model, new_photos, "-o", tmp_path / f"out.{suffix}")
    assert read(tmp_path / f"out.{suffix}")["label"].tolist() == ["blue"] * 3 + ["green"] * 3 + ["red"] * 3


def test_evaluate_counts_only_photos_that_the_model_has_not_seen(cli, model, photos, new_photos, tmp_path):
    data = shutil.copytree(new_photos, tmp_path / "data")
    Image.open(photos / "red/0.png").save(data / "red/copy.bmp")
    (data / "blue/0.png").rename(data / "green/wrong.png")
    metrics = json.loads(cli("evaluate", model, data, "--json").out)
    assert (metrics["images"], metrics["accuracy"], metrics["left_out"]["seen_in_fitting"]) == (9, 88.89, 1)


def test_explain_prints_and_draws(cli, model, new_photos, tmp_path):
    assert "%  red" in cli("explain", model, new_photos / "red/0.png", "-o", tmp_path / "why.png").out.splitlines()[1]
    assert Image.open(tmp_path / "why.png").width > 800


def test_benchmark_encodes_each_image_once_and_resumes(cli, photos, on_tiny, tmp_path, empty_store):
    options = ["--shots", "1,2", "--methods", "fusion,prototype", "-o", tmp_path, "-S", "views=1", *on_tiny]
    first = cli("benchmark", photos, "--seeds", "1", *options)
    assert sum(int(line.split()[1]) for line in first.err.splitlines() if "views;" in line) == len(
        list(Store("features").entries())
    )
    assert "Encoded" not in cli("benchmark", photos, "--seeds", "1", *options).err
    assert "| `fusion` | **100.0 ± 0.0** |" in cli("benchmark", photos, "--seeds", "1,2", *options).out
    assert len(pd.read_csv(tmp_path / "results.csv")) == 8
    assert (tmp_path / "accuracy.png").stat().st_size > 0


def test_pruning_spares_paid_replies_and_strangers_files(cli, empty_store):
    for kind in ("features", "llm"):
        Store(kind).put(key_of(1), b"value")
    (stranger := empty_store / "features/ab/notes.txt").parent.mkdir()
    stranger.touch()
    cli("store", "--prune", 1)
    assert Store("features").get(key_of(1))
    cli("store", "--prune", 0)
    assert (Store("features").get(key_of(1)), Store("llm").get(key_of(1)), stranger.exists()) == (None, b"value", True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["fit", "nowhere", "-o", "m"], "nowhere does not exist"),
        (["fit", "PHOTOS", "-o", "m", "--shots", "9"], "'blue' has 8"),
        (["fit", "PHOTOS", "-o", "m", "-S", "view=2"], "Did you mean 'views'"),
        (["fit", "PHOTOS", "-o", "m", "--method", "svm"], "no method 'svm'. Choose from 'fusion'"),
        (["fit", "PHOTOS", "-o", "PHOTOS"], "is not a traitshot model"),
        (["predict", "PHOTOS", "PHOTOS"], "is not a model"),
        (["predict", "m", "PHOTOS", "-o", "out.xlsx"], "End the name in"),
        (["inspect", "clusters"], "Run `dvc repro` first"),
    ],
)
def test_bad_input_ends_in_one_line(cli, photos, arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match=cause) as caught:
        cli(*(photos if argument == "PHOTOS" else argument for argument in arguments))
    assert "\n" not in str(caught.value)


def test_the_version_is_the_installed_one(cli):
    assert cli("--version").out == f"traitshot {metadata.version('traitshot')}\n"
