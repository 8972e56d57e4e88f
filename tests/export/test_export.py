"""`traitshot export`, and the examples of docs/deploying.md."""

import json
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image, ImageDraw

from tests.imports import ROOT
from tests.samples import picture
from tests.shell import blocks, run
from traitshot import FewShotClassifier
from traitshot.data.images import load_image
from traitshot.data.views import Preprocessing, render_view
from traitshot.model.calibration import OperatingPoint
from traitshot.model.export import export_onnx, is_export
from traitshot.model.export.compression import compress
from traitshot.model.export.preprocessing import prepend_preprocessing

PAGE = (ROOT / "docs/deploying.md").read_text()
PACKAGES = Path(__file__).with_name("node_modules")


@pytest.fixture(scope="module")
def exported(classifier, make_backbone, photos, tmp_path_factory):
    """A folder as the page has it. The model's extra encoder has another size, and weights large enough for int8."""
    extra = make_backbone(5, vision_cfg={"image_size": 48, "patch_size": 16, "width": 192, "layers": 1})
    model = classifier(extra_encoders=[extra], settings={"precision": "fp32", "fusion.cascade": False}).fit(photos)
    model.model_.manifest.calibration.inverse_temperature = 0.3  # saturated probabilities would agree too easily
    (new := (folder := tmp_path_factory.mktemp("export")) / "new").mkdir()
    picture("red", 77, (120, 50)).save(new / "0001.jpg")
    picture("green", 78).save(new / "green.jpg")
    picture("blue", 79).convert("L").save(new / "grey.jpg")
    drawing("black").save(new / "black.png")
    drawing("white").convert("LA").save(new / "white.png")
    drawing("blue").convert("P").save(new / "palette.png")
    blue = sorted(model.predict_proba([new / "0001.jpg", new / "green.jpg"])[:, 0])
    point = OperatingPoint(number=0, miss_at_most=0.05, threshold=(blue[0] + blue[1]) / 2)  # one of the two reaches it
    model.model_.manifest.calibration.operating_points = [point]
    model.save(folder / "model")
    export_onnx(model.model_, folder / "model.onnx", "int8")
    paths = sorted(new.iterdir())
    answers = dict(zip(paths, zip(model.predict(paths), model.predict_proba(paths), strict=True), strict=True))
    assert [answers[new / name][0] for name in ("0001.jpg", "green.jpg")].count("blue") == 1
    return folder, answers


def drawing(colour, size=(160, 160)):
    """An outline on transparent black."""
    image = Image.new("RGBA", size)
    ImageDraw.Draw(image).ellipse((20, 30, 120, 130), outline=colour, width=6)
    return image


def test_the_python_example_gives_the_models_answers(exported, monkeypatch, capsys):
    monkeypatch.chdir(exported[0])
    for path, (label, probabilities) in exported[1].items():
        Path("example.py").write_text(blocks(PAGE, "python")[0].replace("0001.jpg", path.name))
        variables = runpy.run_path("example.py")
        assert capsys.readouterr().out == f"{label}\n"
        np.testing.assert_allclose(variables["probabilities"][0], probabilities, atol=0.01)
    scalings = json.loads(variables["metadata"]["preprocessing"])
    assert (scalings["inside_the_graph"]["size"], scalings["for_extra_encoders"][0]["size"]) == (32, 48)


@pytest.mark.skipif(not PACKAGES.is_dir(), reason="needs `npm install --prefix tests/export`")
def test_the_javascript_example_gives_the_models_answers(exported):
    folder, answers = exported
    (folder / "node_modules").symlink_to(PACKAGES)
    example = blocks(PAGE, "js")[0].replace("const photo", "for (const path of process.argv.slice(2)) {\nconst photo")
    (folder / "classify.mjs").write_text(example.replace("process.argv[2]", "path") + "}")
    lines = run(folder, "node", "classify.mjs", *answers).splitlines()
    for line, (label, probabilities) in zip(lines, answers.values(), strict=True):
        expected = probabilities[["blue", "green", "red"].index(label)]
        assert (line.split()[0], float(line.split()[1])) == (label, pytest.approx(expected, abs=0.01))


def test_the_command_reports_how_often_the_file_agrees(exported, new_photos, cli, monkeypatch, tmp_path):
    folder, file = exported[0], tmp_path / "model.onnx"
    monkeypatch.setattr("traitshot.model.export.export_onnx", lambda *_: shutil.copy(folder / "model.onnx", file))
    assert "for 9 of 9 photos" in cli("export", folder / "model", "-o", file, "--photos", new_photos).out
    assert "for 24 of 24 thumbnails" in cli("export", folder / "model", "-o", file).out
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", lambda *_: [np.array([[1.0, 0, 0]])])
    blue = list(FewShotClassifier.load(folder / "model").predict(new_photos)).count("blue")
    assert blue < 9
    assert f"for {blue} of 9 photos" in cli("export", folder / "model", "-o", file, "--photos", new_photos).out


def test_only_an_earlier_export_is_replaced_without_force(exported, cli, tmp_path):
    (own := tmp_path / "own.onnx").write_text("another network")
    with pytest.raises(SystemExit, match="--force"):
        cli("export", exported[0] / "model", "-o", own)
    assert own.read_text() == "another network"
    assert is_export(exported[0] / "model.onnx")


def serialised(graph):
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10).SerializeToString()


def through(graph):
    return onnxruntime.InferenceSession(serialised(graph))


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


@pytest.mark.parametrize(("decoder", "backdrops"), [(3, [255, 112]), (1, [255, 255])])
def test_transparent_areas_get_the_backdrop_that_predict_gives_them(decoder, backdrops):
    graph = helper.make_graph([helper.make_node("Identity", ["in"], ["out"])], "view", [floats("in")], [floats("out")])
    prepend_preprocessing(graph, [view := Preprocessing(32, "bicubic", "squash", decoder=decoder)])
    photos = [drawing(colour, (700, 333)) for colour in ((0, 0, 0, 200), "white")]
    (seen,) = through(graph).run(None, {"pixels": np.stack(photos)})
    assert seen[:, -1, -1, 0].tolist() == backdrops
    assert abs(seen - [render_view(load_image(photo, decoder=decoder), view) for photo in photos]).max() <= 1


PEAK = """
import numpy, onnxruntime, re
def peak(): return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
photo = numpy.full((1, 3000, 4000, 3), 9, "uint8")
before = peak()
onnxruntime.InferenceSession("model.onnx").run(None, {"pixels": photo})
print(peak() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_an_int8_file_runs_on_a_large_photo_in_three_times_its_size(tmp_path):
    weights = [numpy_helper.from_array(np.eye(768, dtype="f") * number, f"w{number}") for number in range(1, 61)]
    nodes = [helper.make_node("Flatten", ["in"], ["x0"])]
    nodes += [
        helper.make_node("MatMul", [f"x{number}", own.name], [f"x{number + 1}"]) for number, own in enumerate(weights)
    ]
    compress(graph := helper.make_graph(nodes, "layers", [floats("in")], [floats("x60")], weights), "int8")
    prepend_preprocessing(graph, [Preprocessing(16)])
    size = (tmp_path / "model.onnx").write_bytes(serialised(graph))
    assert int(run(tmp_path, sys.executable, "-c", PEAK).split()[-1]) < 3 * size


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
