import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from tests.imports import ROOT
from tests.samples import picture
from traitshot import FewShotClassifier, TraitshotError
from traitshot.model.export import export_onnx


@pytest.fixture
def folder(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    return tmp_path / "model"


def edit(folder, change):
    manifest = json.loads((folder / "model.json").read_bytes())
    change(manifest)
    (folder / "model.json").write_text(json.dumps(manifest))


def test_a_model_is_json_and_safetensors_without_the_photos_folder(folder, photos):
    assert sorted(file.suffix for file in folder.iterdir()) == [".json", ".safetensors"]
    assert str(photos) not in (folder / "model.json").read_text()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda manifest: manifest.update(format_version=99), "Upgrade traitshot"),
        (lambda manifest: manifest["encoders"][0].update(weights="0"), "weights of .* differ"),
        (lambda manifest: manifest["classes"].pop(), "damaged"),
        (lambda manifest: manifest["classes"].reverse(), "damaged"),
        (lambda manifest: manifest["classes"][1].update(label="blue"), "damaged"),
        (lambda manifest: manifest["calibration"].update(inverse_temperature=-1), "damaged"),
        (lambda manifest: manifest["calibration"].update(inverse_temperature=float("nan")), "damaged"),
        (lambda manifest: manifest.pop("method"), "damaged"),
    ],
)
def test_a_model_that_cannot_be_trusted_says_why(folder, change, cause):
    edit(folder, change)
    with pytest.raises(TraitshotError, match=cause):
        FewShotClassifier.load(folder).predict(picture("red"))


def test_an_older_model_whose_classes_were_reordered_is_refused(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "saved/v3", tmp_path / "model")
    edit(folder, lambda manifest: manifest["classes"].reverse())
    with pytest.raises(TraitshotError, match="damaged"):
        FewShotClassifier.load(folder)


def test_a_fit_says_what_the_model_that_it_replaces_had(cli, folder, photos, tiny):
    printed = cli("fit", photos, "-o", folder, "--shots", 2, "--backbone", tiny, "-S", "extra_encoders=[]").out
    assert "the model that it replaced had: 18 labelled photos" in printed


@pytest.mark.parametrize("pattern", ["*.json", "*.safetensors"])
def test_a_cut_file_is_named(folder, pattern):
    file = next(folder.glob(pattern))
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(TraitshotError, match=f"{file.name} is damaged"):
        FewShotClassifier.load(folder)


def test_saving_never_touches_a_folder_that_is_not_a_model(fitted, tmp_path):
    (tmp_path / "model.json").write_text("{}")
    with pytest.raises(TraitshotError, match="not a traitshot model"):
        fitted.save(tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["{}"]


def test_an_interrupted_save_leaves_the_old_model(folder, classifier, photos, monkeypatch):
    other = classifier("prototype").fit(photos)

    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "write_text", interrupt)
        other.save(folder)
    assert FewShotClassifier.load(folder).method == "fusion"
    other.save(folder)
    assert (FewShotClassifier.load(folder).method, len(list(folder.iterdir()))) == ("prototype", 2)


def test_a_model_needs_neither_its_photos_nor_the_store(classifier, photos, tmp_path, empty_store):
    classifier().fit(data := shutil.copytree(photos, tmp_path / "data")).save(tmp_path / "model")
    shutil.rmtree(data)
    shutil.rmtree(empty_store)
    model = FewShotClassifier.load(tmp_path / "model")
    model.explain(picture("red", 77)).save(tmp_path / "why.png")
    assert model.predict(picture("red", 77)).tolist() == ["red"]


def test_a_model_of_format_1_still_gives_the_answers_it_gave_when_saved():
    tests = ROOT / "examples/fashion-mnist/test"
    paths = [tests / name for name in ("bag/00018.png", "sandal/00008.png", "trouser/00002.png")]
    table = FewShotClassifier.load(Path(__file__).parent / "saved/v1").predict_table(paths)
    assert table["label"].tolist() == ["bag", "sandal", "trouser"]
    assert table["confidence"].tolist() == pytest.approx([0.8, 0.62, 0.96], abs=0.06)  # precisions differ


def test_a_model_of_format_3_still_gives_the_answers_it_gave_when_saved():
    folder = Path(__file__).parent / "saved/v3"
    expected = pd.read_csv(folder / "answers.csv")
    table = FewShotClassifier.load(folder).predict_table([ROOT / path for path in expected["path"]])
    assert table["label"].tolist() == expected["label"].tolist()
    assert table["confidence"].tolist() == pytest.approx(expected["confidence"].tolist(), abs=0.06)


@pytest.mark.parametrize("method", ["fusion", "bct"])
def test_onnx_agrees_with_predict(method, classifier, photos, tmp_path):
    model = classifier(method, settings={"precision": "fp32", "bct.mpg.epochs": 2}).fit(photos)
    model.model_.manifest.calibration.inverse_temperature = 0.05  # saturated probabilities would agree too easily
    export_onnx(model.model_, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["labels"]) == ["blue", "green", "red"]
    for size, count in [((96, 64), 3), ((20, 20), 1)]:
        pixels = np.stack([picture(colour, 77, size) for colour in ["red", "green", "blue"][:count]])
        probabilities, _ = session.run(None, {"pixels": pixels})
        np.testing.assert_allclose(probabilities, model.predict_proba(pixels), atol=0.003)


def test_lock_files_do_not_pile_up(fitted, tmp_path, monkeypatch):
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    for name in "abc":
        fitted.save(tmp_path / name)
    assert len(list(temporary.iterdir())) <= 1


def test_two_saves_at_once_leave_one_whole_model(fitted, classifier, photos, tmp_path):
    models = [fitted, classifier("prototype").fit(photos)]
    with ThreadPoolExecutor(2) as pool:
        for _ in range(30):
            list(pool.map(lambda model: model.save(tmp_path), models))
            assert FewShotClassifier.load(tmp_path).method in {"fusion", "prototype"}
