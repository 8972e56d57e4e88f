import shutil

import numpy as np
import onnxruntime
import pytest

from tests.ecer import toys
from tests.samples import picture
from traitshot import FewShotClassifier
from traitshot.methods.ecer.network.folder import write_network
from traitshot.model.export import export_onnx


def test_a_trained_network_builds_a_classifier_that_then_stands_alone(cli, photos, tiny, make_backbone, tmp_path):
    network = toys.toy_training()[0]
    network.blueprint = network.blueprint._replace(clip=make_backbone(0, embed_dim=toys.WORDS.shape[1]))
    write_network(network, trained := tmp_path / "trained")
    cli("fit", photos, "-o", tmp_path / "model", "--method", "ecer", "--backbone", tiny, "-S", f"ecer.model={trained}")
    assert FewShotClassifier.load(tmp_path / "model").fit(photos).model_.manifest.head_class == "ECERHead"
    shutil.rmtree(trained)

    model, colours = FewShotClassifier.load(tmp_path / "model"), ["red", "green", "blue"]
    pixels = np.stack([picture(colour, 77) for colour in colours])
    assert model.predict(pixels).tolist() == colours
    assert model.explain(pixels[0]).classes["label"][0] == "red"
    export_onnx(model.model_, tmp_path / "model.onnx")
    probabilities, _ = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"pixels": pixels})
    np.testing.assert_allclose(probabilities, model.predict_proba(pixels), atol=0.01)


def test_without_a_trained_network_fit_says_how_to_get_one(cli, photos, tmp_path):
    with pytest.raises(SystemExit, match="Train one with"):
        cli("fit", photos, "-o", tmp_path / "model", "--method", "ecer", "-S", f"ecer.model={tmp_path / 'none'}")
