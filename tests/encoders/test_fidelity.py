"""Downloaded encoders against their libraries' own forward passes."""

from dataclasses import replace
from pathlib import Path

import open_clip
import pytest
import torch
import transformers
from PIL import Image

from tests.encoders.extractors import extractor_of
from tests.imports import ROOT
from tests.samples import picture
from traitshot.core.errors import TraitshotError
from traitshot.core.features import gathered
from traitshot.encoders.encoder import Encoder, encoder_named
from traitshot.encoders.libraries.clip import resolve
from traitshot.encoders.libraries.timm_models import repository_of
from traitshot.encoders.runtime import Runtime
from traitshot.encoders.text_embedding import embed_texts
from traitshot.traits.sources.builtin import bank_rows

TEXTS = ["a cat.", "A photo of a sandal, with thin straps across an open toe.", "long " * 100]
AWKWARD = ["Café  CRÈME’s\tA300-B4 &amp; 猫 🐈!", "it's they're 3.5mm", "", "ﬁne Ã©tÃ© İ", "x_y <b>", "é" * 200]


@pytest.fixture
def paths(tmp_path):
    picture("red", size=(400, 260)).save(tmp_path / "wide.png")
    return [str(tmp_path / "wide.png"), str(min(ROOT.glob("examples/*/test/*/*.png")))]


def embeddings(encoder, paths, crop):
    batches = extractor_of(encoder, crop=crop).features(paths, lambda path: Path(path).read_bytes())
    return gathered(batches, len(paths))["embedding"][:, 0].float()


@pytest.mark.parametrize(
    ("name", "crop", "scale"),
    [("RN50", "centre", 100), ("ViT-B-32", "centre", 100), ("ViT-B-16-SigLIP2", "whole", 112.67)],
)
@torch.no_grad()
def test_features_equal_open_clips_own(name, crop, scale, paths):
    architecture, tag = resolve(name)
    model, _, preprocess = open_clip.create_model_and_transforms(architecture, pretrained=tag)
    images = model.eval().encode_image(torch.stack([preprocess(Image.open(path)) for path in paths]), True)
    tokenizer = open_clip.get_tokenizer(name, **{"config": transformers.PreTrainedConfig()} if "Sig" in name else {})
    encoder, texts = encoder_named(name, Runtime.choose("cpu")), model.encode_text(tokenizer(TEXTS), True)
    in_floats = encoder_named(name, replace(encoder.runtime, int8=False))
    assert (embeddings(in_floats, paths, crop) * images).sum(1).mean() >= 0.998
    assert (embeddings(encoder, paths, crop) * images).sum(1).mean() >= 0.992  # a flat drawing is int8's worst case
    assert (embed_texts(encoder, TEXTS) * texts).sum(1).min() >= 0.998
    assert encoder.spec.logit_scale == scale
    many = [*TEXTS, *AWKWARD, *(row.text for row in bank_rows())]
    assert torch.equal(encoder.text.tokenize(many), tokenizer(many))


@torch.no_grad()
def test_dinov2_equals_transformers_own(paths):
    name = "facebook/dinov2-small"
    pixels = transformers.AutoImageProcessor.from_pretrained(name)(list(map(Image.open, paths)), return_tensors="pt")
    expected = transformers.AutoModel.from_pretrained(name)(**pixels).pooler_output
    found = embeddings(encoder_named(name, Runtime.choose("cpu")), paths, "centre")
    assert torch.cosine_similarity(found, expected).mean() >= 0.998


def test_openais_names_get_quick_gelu():
    assert resolve("ViT-B/16") == ("ViT-B-16-quickgelu", "openai")
    assert resolve("RN101") == ("RN101-quickgelu", "openai")
    assert resolve("ViT-B-32:laion2b_s34b_b79k") == ("ViT-B-32", "laion2b_s34b_b79k")


def test_timms_names_lead_to_their_weights():
    assert repository_of("resnet18") == repository_of("resnet18.a1_in1k") == "timm/resnet18.a1_in1k"


@pytest.mark.parametrize(
    ("name", "cause"), [("RN5", "no encoder"), ("resnet18.nobody", "no encoder"), ("RN50:nobody", "no weights")]
)
def test_an_unknown_encoder_is_refused_by_name(name, cause):
    with pytest.raises(TraitshotError, match=cause):
        _ = Encoder(name, Runtime.choose()).spec
