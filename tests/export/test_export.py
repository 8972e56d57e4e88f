"""`traitshot export`, and the examples of docs/export.md."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from tests.imports import ROOT
from tests.samples import picture
from tests.shell import blocks, run
from traitshot.data.views import Preprocessing, render_view
from traitshot.model.export import export_onnx, is_export
from traitshot.model.export.compression import compress
from traitshot.model.export.preprocessing import prepend_preprocessing

PAGE = (ROOT / "docs/export.md").read_text()
PACKAGES = Path(__file__).with_name("node_modules")


@pytest.fixture(scope="module")
def exported(classifier, make_backbone, photos, tmp_path_factory):
    """A folder as the page has it. The model's extra encoder has another size, and weights large enough for int8."""
    extra = make_backbone(5, vision_cfg={"image_size": 48, "patch_size": 16, "width": 192, "layers": 1})
    model = classifier(extra_encoders=[extra], settings={"precision": "fp32", "fusion.cascade": False}).fit(photos)
    model.model_.manifest.calibration.inverse_temperature = 0.3  # saturated probabilities would agree too easily
    model.save((folder := tmp_path_factory.mktemp("export")) / "model")
    export_onnx(model.model_, folder / "model.onnx", "int8")
    (folder / "new").mkdir()
    picture("red", 77, (120, 50)).save(folder / "new/0001.jpg")
    return folder, model.predict_proba([folder / "new/0001.jpg"])[0]


def test_the_python_example_gives_the_models_answer(exported, monkeypatch, capsys):
    monkeypatch.chdir(exported[0])
    Path("example.py").write_text(blocks(PAGE, "python")[0])
    variables = runpy.run_path("example.py")
    assert capsys.readouterr().out == "red\n"
    np.testing.assert_allclose(variables["probabilities"][0], exported[1], atol=0.01)
    scalings = json.loads(variables["session"].get_modelmeta().custom_metadata_map["preprocessing"])
    assert (scalings["inside_the_graph"]["size"], scalings["for_extra_encoders"][0]["size"]) == (32, 48)


@pytest.mark.skipif(not PACKAGES.is_dir(), reason="needs `npm install --prefix tests/export`")
def test_the_javascript_example_gives_the_models_answer(exported):
    folder, expected = exported
    (folder / "node_modules").symlink_to(PACKAGES)
    (folder / "classify.mjs").write_text(blocks(PAGE, "js")[0])
    label, probability = run(folder, "node", "classify.mjs", "new/0001.jpg").split()
    assert (label, float(probability)) == ("red", pytest.approx(expected.max(), abs=0.01))


def test_the_command_reports_how_often_the_file_agrees(exported, new_photos, cli, monkeypatch, tmp_path):
    folder, file = exported[0], tmp_path / "model.onnx"
    monkeypatch.setattr("traitshot.model.export.export_onnx", lambda *_: shutil.copy(folder / "model.onnx", file))
    assert "for 9 of 9 photos" in cli("export", folder / "model", "-o", file, "--photos", new_photos).out
    assert "for 24 of 24 thumbnails" in cli("export", folder / "model", "-o", file).out
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", lambda *_: [np.array([[1.0, 0, 0]])])
    assert "for 3 of 9 photos" in cli("export", folder / "model", "-o", file, "--photos", new_photos).out


def test_only_an_earlier_export_is_replaced_without_force(exported, cli, tmp_path):
    (own := tmp_path / "own.onnx").write_text("another network")
    with pytest.raises(SystemExit, match="--force"):
        cli("export", exported[0] / "model", "-o", own)
    assert own.read_text() == "another network"
    assert is_export(exported[0] / "model.onnx")


def through(graph):
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
    return onnxruntime.InferenceSession(model.SerializeToString())


def floats(name):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, None)


@pytest.mark.parametrize(
    "view", [Preprocessing(32, "bicubic", "squash"), Preprocessing(32), Preprocessing(32, "bilinear", crop_pct=0.875)]
)
def test_the_file_sees_the_pixels_that_predict_sees(view):
    graph = helper.make_graph([helper.make_node("Identity", ["in"], ["out"])], "view", [floats("in")], [floats("out")])
    prepend_preprocessing(graph, [view])
    for shape in [(20, 13, 3), (100, 235, 3), (32, 35, 3), (32, 32, 3)]:
        photo = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
        errors = abs(
            through(graph).run(None, {"pixels": photo[None]})[0][0] - render_view(Image.fromarray(photo), view)
        )
        assert errors.max() <= 1
        assert errors.mean() < 0.1


@pytest.mark.parametrize(("precision", "share", "error"), [("fp16", 0.51, 0.002), ("int8", 0.38, 0.02)])
def test_compressed_weights_are_smaller_and_nearly_the_same(precision, share, error):
    weights = dict(
        zip(["matrix", "positions"], np.random.default_rng(0).normal(size=(2, 700, 303)).astype("f"), strict=True)
    )
    nodes = [helper.make_node("Identity", ["matrix"], ["copy"]), helper.make_node("Add", ["positions"] * 2, ["twice"])]
    constants = [numpy_helper.from_array(value, name) for name, value in weights.items()]
    graph = helper.make_graph(nodes, "weights", [], [floats("copy"), floats("twice")], constants)
    before = graph.ByteSize()
    compress(graph, precision)
    assert graph.ByteSize() < share * before
    copy, twice = through(graph).run(None, {})
    np.testing.assert_allclose(copy, weights["matrix"], atol=error)
    np.testing.assert_allclose(twice / 2, weights["positions"], atol=0.002)
