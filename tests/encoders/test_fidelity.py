"""The rearranged towers against their libraries' own forward passes, with real weights."""

from pathlib import Path

import open_clip
import pytest
import torch
import transformers
from PIL import Image

from tests.imports import ROOT
from tests.samples import picture
from traitshot.core.errors import TraitshotError
from traitshot.encoders.encoder import Encoder
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.libraries.clip import resolve
from traitshot.encoders.runtime import Runtime
from traitshot.encoders.shards import gathered
from traitshot.encoders.text import embed_texts

TEXTS = ["a cat.", "a photo of a sandal, with thin straps across an open toe.", "long " * 100]


@pytest.fixture
def paths(tmp_path):
    picture("red", size=(400, 260)).save(tmp_path / "wide.png")
    return [str(tmp_path / "wide.png"), *map(str, sorted(ROOT.glob("examples/*/test/*/*.png"))[::34])]


def features_of(encoders, paths):
    features = gathered(Extractor(encoders).features(paths, lambda path: Path(path).read_bytes()), len(paths))
    return {name: value[:, 0].float() for name, value in features.items()}


@pytest.mark.parametrize("name", ["RN50", "ViT-B-32"])
@torch.no_grad()
def test_features_equal_open_clips_own(name, paths):
    model, _, preprocess = open_clip.create_model_and_transforms(f"{name}-quickgelu", pretrained="openai")
    images = model.eval().encode_image(torch.stack([preprocess(Image.open(path)) for path in paths]), True)
    texts = model.encode_text(open_clip.get_tokenizer(name)(TEXTS), True)
    for precision, least in {"fp32": 0.9995, "bf16": 0.998}.items():
        encoder = Encoder(name, Runtime.choose("cpu", precision))
        features = features_of([encoder], paths)
        assert (features["embedding"] * images).sum(1).mean() >= least
        assert (embed_texts(encoder, TEXTS) * texts).sum(1).min() >= least
        assert features["patches"].shape == (len(paths), 49, images.shape[1])


@torch.no_grad()
def test_dinov2_equals_transformers_own(paths):
    name, runtime = "facebook/dinov2-small", Runtime.choose()
    preprocess = open_clip.image_transform(224, False, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    pixels = torch.stack([preprocess(Image.open(path)) for path in paths])
    expected = transformers.AutoModel.from_pretrained(name)(pixels).pooler_output
    features = features_of([Encoder("ViT-B-32", runtime), Encoder(name, runtime, image_only=True)], paths)
    assert torch.cosine_similarity(features["extra1.embedding"], expected).mean() >= 0.998


def test_openais_names_get_quick_gelu():
    assert resolve("ViT-B/16") == ("ViT-B-16-quickgelu", "openai")
    assert resolve("RN101") == ("RN101-quickgelu", "openai")
    assert resolve("ViT-B-32:laion2b_s34b_b79k") == ("ViT-B-32", "laion2b_s34b_b79k")


@pytest.mark.parametrize(
    ("name", "cause"), [("ViT-B-16-SigLIP", "no patch tokens"), ("RN5", "no model"), ("RN50:nobody", "no weights")]
)
def test_an_unusable_backbone_is_refused_by_name(name, cause):
    with pytest.raises(TraitshotError, match=cause):
        resolve(name)
