"""A method's own inputs, from its declaration to a saved model."""

import numpy as np
import onnxruntime
import pytest
import torch

from tests.samples import picture
from traitshot import FewShotClassifier, TraitshotError
from traitshot.config.settings import Settings
from traitshot.core.store import Store
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.inputs import BACKBONE, Input, View
from traitshot.model.export import export_onnx

METHOD = """
from torch.nn import functional as F

from traitshot.encoders.inputs import Input, View
from traitshot.methods.head import Head
from traitshot.methods.method import Method


class DetailHead(Head):
    def scores(self, features):
        return F.normalize(features["detail.block2"].float().mean(1), dim=-1) @ self.state["means"].T


class Detail(Method):
    head = DetailHead

    def inputs(self, settings):
        return {settings.options["name"]: Input(settings.options["encoder"], settings.options["output"], View(64))}

    def fit(self, task):
        assert {name: value.shape[2:] for name, value in task.support.features.items()} == {
            "embedding": (32,), "detail.block2": (64, 64)
        }
        means = task.support.class_means(task.support.features["detail.block2"].mean((1, 2)))
        return DetailHead({"means": F.normalize(means, dim=-1)})
"""


@pytest.fixture
def detail(classifier, make_backbone, tmp_path, monkeypatch):
    (tmp_path / "methods").mkdir()
    (tmp_path / "methods/detail.py").write_text(METHOD)
    monkeypatch.setenv("TRAITSHOT_METHODS", str(tmp_path / "methods"))
    options = {"name": "detail", "encoder": make_backbone(5), "output": "block2"}
    return lambda **own: classifier("detail", settings={"options": options | own, "precision": "fp32"})


def test_a_method_reads_a_block_of_another_encoder_at_its_own_size(detail, photos, tmp_path):
    detail().fit(photos).save(tmp_path / "model")
    model, colours = FewShotClassifier.load(tmp_path / "model"), ["red", "green", "blue"]
    pixels = np.stack([picture(colour, 77) for colour in colours])
    assert model.predict(pixels).tolist() == colours
    assert model.explain(pixels[0]).answer == "red"
    assert model.extra_encoders == ()
    export_onnx(model.model_, tmp_path / "model.onnx")
    probabilities, _ = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"pixels": pixels})
    np.testing.assert_allclose(probabilities, model.predict_proba(pixels), atol=0.02)  # `load` may choose bf16


@pytest.mark.parametrize(
    ("change", "cause"), [({"output": "block9"}, "'block9'.*block1, block2, block3"), ({"name": BACKBONE}, "Rename")]
)
def test_an_input_that_cannot_be_given_is_refused(detail, photos, change, cause):
    with pytest.raises(TraitshotError, match=cause):
        detail(**change).fit(photos)


def test_each_output_and_view_has_its_own_entry_and_leaves_the_others_alone(tiny, empty_store):
    photo = picture("red", size=(700, 700))
    photo.save(file := empty_store / "photo.jpg")

    def extract(**more):
        extractor = Extractor.of(Settings(backbone=tiny), {BACKBONE: Input(tiny), **more})
        (batch,) = extractor.batches([file], lambda path: path.read_bytes())
        return batch, len(list(Store("features").entries()))

    (plain, first), large = extract(), Input(tiny, ("block1", "block3"), View(64))
    (both, second), (again, _) = extract(large=large), extract(other=large)
    assert (first, second, again.encoded) == (1, 3, 0)
    assert torch.equal(plain.features["embedding"], both.features["embedding"])
    assert torch.equal(again.features["other.block3"], both.features["large.block3"])
    assert extract(centre=Input(tiny, "block1", View(64, "centre")))[1] == 4
