"""traitshot's towers against their libraries' own forward passes."""

from pathlib import Path

import numpy as np
import open_clip
import pytest
import torch
import transformers
from PIL import Image

from tests.imports import ROOT
from tests.samples import TINY_CONFIG, picture
from traitshot.core.errors import TraitshotError
from traitshot.core.features import gathered
from traitshot.encoders.encoder import Encoder
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.libraries.clip import resolve
from traitshot.encoders.libraries.hub import load_hub_model
from traitshot.encoders.runtime import Runtime
from traitshot.encoders.text_embedding import embed_texts
from traitshot.traits.sources.builtin import bank_rows

TEXTS = ["a cat.", "a photo of a sandal, with thin straps across an open toe.", "long " * 100]
AWKWARD = ["Café  CRÈME’s\tA300-B4 &amp; 猫 🐈!", "it's they're 3.5mm", "", "ﬁne Ã©tÃ© İ", "x_y <b>", "é" * 200]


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
    features = features_of([Encoder("ViT-B-32", runtime), Encoder(name, runtime)], paths)
    assert torch.cosine_similarity(features["extra1.embedding"], expected).mean() >= 0.998


def test_the_tokenizer_equals_open_clips_own(tiny):
    texts = [*TEXTS, *AWKWARD, *(row.text for row in bank_rows())]
    tokens = Encoder(tiny, Runtime.choose()).text.tokenize(texts)
    assert torch.equal(tokens, open_clip.get_tokenizer("ViT-B-32")(texts))


@pytest.mark.parametrize(
    ("vision", "text"),
    [
        ({}, {}),
        ({"layers": [2, 1, 1, 2], "width": 16, "image_size": 64, "patch_size": None}, {}),
        ({"pool_type": "avg", "no_ln_pre": True}, {"no_causal_mask": True, "pool_type": "last"}),
        ({"ls_init_value": 0.5}, {"qk_norm": True}),
        ({"act_kwargs": {"approximate": "tanh"}}, {"proj_bias": True}),
    ],
)
@torch.no_grad()
def test_other_architectures_equal_open_clips_own_also_from_the_store(vision, text, make_backbone):
    name = make_backbone(0, vision_cfg=TINY_CONFIG["vision_cfg"] | vision, text_cfg=TINY_CONFIG["text_cfg"] | text)
    model, _, preprocess = open_clip.create_model_and_transforms(name)
    image = picture("red", size=(vision.get("image_size", 32),) * 2)
    expected = model.eval().encode_image(preprocess(image)[None], True)
    sentences = model.encode_text(open_clip.get_tokenizer(name)(TEXTS), True)
    for encoder in [Encoder(name, Runtime.choose("cpu", "fp32")) for _ in range(2)]:
        embedding = encoder.encode(torch.tensor(np.asarray(image))[None])["embedding"]
        torch.testing.assert_close(embedding.float(), expected, atol=1e-3, rtol=0)
        torch.testing.assert_close(encoder.text(encoder.text.tokenize(TEXTS)), sentences, atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", ["Dinov2", "ViT"])
@torch.no_grad()
def test_any_hub_transformer_equals_transformers_own(kind, tmp_path):
    sizes = {"hidden_size": 32, "num_attention_heads": 2, "num_hidden_layers": 3, "patch_size": 8, "image_size": 32}
    model = transformers.AutoModel.from_config(getattr(transformers, f"{kind}Config")(**sizes)).eval()
    for parameter in model.parameters():
        parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(tmp_path)
    transformers.ViTImageProcessor().save_pretrained(tmp_path)
    pixels = torch.randint(256, (2, *[44 if kind == "Dinov2" else 32] * 2, 3), dtype=torch.uint8)
    expected = model(pixels.permute(0, 3, 1, 2) / 127.5 - 1).last_hidden_state[:, 0]
    found = Encoder(str(tmp_path), Runtime.choose("cpu", "fp32")).encode(pixels)["embedding"]
    assert torch.cosine_similarity(found.float(), expected).min() > 0.9999


def test_layers_that_a_checkpoint_lacks_leave_its_fingerprint_alone(tmp_path):
    config = transformers.ViTConfig(hidden_size=32, num_attention_heads=2, num_hidden_layers=1, image_size=32)
    transformers.ViTForImageClassification(config).save_pretrained(tmp_path)
    transformers.ViTImageProcessor().save_pretrained(tmp_path)
    (tower, first, _), (_, second, _) = (load_hub_model(str(tmp_path)) for _ in range(2))
    assert (first, tower.model.pooler.dense.weight.any()) == (second, False)


def test_openais_names_get_quick_gelu():
    assert resolve("ViT-B/16") == ("ViT-B-16-quickgelu", "openai")
    assert resolve("RN101") == ("RN101-quickgelu", "openai")
    assert resolve("ViT-B-32:laion2b_s34b_b79k") == ("ViT-B-32", "laion2b_s34b_b79k")


@pytest.mark.parametrize(("name", "cause"), [("RN5", "no model"), ("RN50:nobody", "no weights")])
def test_an_unusable_backbone_is_refused_by_name(name, cause):
    with pytest.raises(TraitshotError, match=cause):
        resolve(name)
