"""Small random networks of each family, against their libraries' own forward passes."""

import json

import numpy as np
import open_clip
import pytest
import safetensors.torch
import timm
import tokenizers
import torch
import transformers
from torch.nn import functional as F

from tests.samples import TINY_CONFIG, picture
from traitshot.core.errors import TraitshotError
from traitshot.encoders.encoder import Encoder
from traitshot.encoders.format_1 import FormerExtra
from traitshot.encoders.graph.graph import Graph
from traitshot.encoders.runtime import Runtime
from traitshot.encoders.text_embedding import embed_texts

FP32 = Runtime.choose("cpu", "fp32")
TEXTS = ["a cat", "A red cat on a red mat", "cat " * 100]
PHOTOS = [picture(colour, size=(32, 32)) for colour in ("red", "green", "blue")]
PIXELS = torch.tensor(np.stack(PHOTOS))
VIT = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2, "num_hidden_layers": 3}
VISION = VIT | {"patch_size": 8, "image_size": 32}
TIMM_VIT = {"img_size": 32, "patch_size": 8, "embed_dim": 32, "depth": 3, "num_heads": 2}
CONVNEXT = {"depths": [1, 1, 1, 1], "dims": [8, 16, 24, 32], "patch_size": 1}


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def shaken(model):
    """Biases, norms and layer scales start at 0 or 1, which would hide mistakes."""
    torch.manual_seed(0)
    for parameter in model.parameters():
        parameter += 0.05 * torch.randn_like(parameter)
    return model.eval()


def from_the_store(name):
    """As a second process gets it."""
    _ = Encoder(name, FP32).spec
    encoder = Encoder(name, FP32)
    assert isinstance(encoder.image.network, Graph)
    assert not encoder._loader._waiting
    assert_reads_another_size(encoder)
    return encoder


def assert_reads_another_size(encoder):
    """At twice the side, each block has four times the patches, and the graph gives what the library does."""
    larger, name = Encoder(encoder.name, FP32, 64), encoder.spec.blocks[1]
    positions, width = encoder.spec.shapes[name]
    pixels = PIXELS.repeat(1, 2, 2, 1)
    found = larger.encode(pixels, [name])[name]
    assert found.shape == (3, 4 * positions, width)
    assert isinstance(larger.image.network, Graph)
    assert larger.spec.weights == encoder.spec.weights
    assert_close(found, larger.load().image(larger.spec.colours.normalised(pixels))[name])


def assert_close(found, expected):
    torch.testing.assert_close(found.float(), expected, atol=3e-3, rtol=3e-3)


def assert_pools(found, blocks):
    """`blocks` has three layers of 16 patches, so a patch has 4 neighbours and 2 patches are unusual."""
    normed = [F.layer_norm(block, block.shape[-1:]) for block in blocks]
    for name, patches in zip(["early", "middle", "late"], normed, strict=True):
        assert_close(found[name], patches.mean(1))
    assert_close(found["texture"], normed[1].std(1))
    odd = []
    for patches in (normed[1][0], normed[2][0]):
        likeness = F.cosine_similarity(patches[None], patches[:, None], dim=-1).sort().values[:, -5:-1].mean(1)
        odd += [patches[place] for place in likeness.argsort()[:2]]
    assert_close(found["unusual"][0], sum(odd) / 4)


def assert_stages(found, maps):
    for number, stage in enumerate(maps[-3:], 2):
        assert_close(found[f"stage{number}"], stage.relu().pow(3).mean((2, 3)).pow(1 / 3))


@pytest.fixture
def open_clip_pair(tmp_path):
    def make(vision, text=None, **options):
        config = TINY_CONFIG | options
        config |= {"vision_cfg": config["vision_cfg"] | vision, "text_cfg": config["text_cfg"] | (text or {})}
        model = shaken(
            (open_clip.CustomTextCLIP if "custom_text" in options else open_clip.CLIP)(
                **{name: value for name, value in config.items() if name != "custom_text"}
            )
        )
        safetensors.torch.save_file(model.state_dict(), tmp_path / "open_clip_model.safetensors")
        (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
        encoder, preprocess = from_the_store(str(tmp_path)), open_clip.image_transform(32, False)
        images, found = torch.stack(list(map(preprocess, PHOTOS))), encoder.encode(PIXELS, list(encoder.spec.shapes))
        assert_close(found["embedding"], model.encode_image(images, True))
        assert_close(embed_texts(encoder, TEXTS), model.encode_text(open_clip.tokenize(TEXTS), True))
        assert_close(
            Encoder(str(tmp_path), FP32).embed(open_clip.tokenize("cat")),
            model.encode_text(open_clip.tokenize("cat"), True),
        )
        return found, model.visual, images

    return make


@pytest.mark.parametrize(
    ("vision", "text", "quick"),
    [
        ({}, {}, True),
        ({"pool_type": "avg", "ls_init_value": 0.5}, {"no_causal_mask": True, "pool_type": "last"}, False),
    ],
)
def test_open_clips_vit(vision, text, quick, open_clip_pair):
    found, visual, images = open_clip_pair(vision, text, quick_gelu=quick)
    blocks = visual.forward_intermediates(images, output_fmt="NLC")["image_intermediates"]
    assert_pools(found, blocks)
    assert_close(found["patches"], visual.ln_post(blocks[-1]) @ visual.proj)


def test_open_clips_resnet(open_clip_pair):
    found, visual, images = open_clip_pair({"layers": [2, 1, 1, 2], "width": 16, "patch_size": None})
    maps = visual.forward_intermediates(images)["image_intermediates"]
    assert_stages(found, maps)
    assert_close(found["patches"], visual.attnpool.c_proj(visual.attnpool.v_proj(maps[-1].flatten(2).mT)))


def test_cocas_attention_pool_gives_no_patch_tokens(open_clip_pair):
    found, _, _ = open_clip_pair({"attentional_pool": True, "attn_pooler_queries": 4})
    assert "patches" not in found


def test_open_clips_siglip(open_clip_pair):
    tower = {"timm_model_name": "vit_base_patch16_siglip_224", "timm_model_kwargs": TIMM_VIT}
    found, visual, images = open_clip_pair(tower | {"timm_pool": "map", "timm_proj": "none"}, custom_text=True)
    last, blocks = visual.trunk.forward_intermediates(images, output_fmt="NLC")
    assert_pools(found, blocks)
    assert_close(found["patches"][:, 5], visual.trunk.attn_pool(last[:, 5:6]))


def test_open_clips_convnext(open_clip_pair):
    tower = {"timm_model_name": "convnext_base", "timm_model_kwargs": CONVNEXT}
    found, visual, images = open_clip_pair(tower | {"timm_pool": "", "timm_proj": "linear"})
    last, maps = visual.trunk.forward_intermediates(images)
    assert_stages(found, maps)
    assert_close(found["patches"][:, -1], visual.head(visual.trunk.forward_head(last[..., -1:, -1:])))


@pytest.mark.parametrize(
    ("name", "sizes"), [("vit_base_patch14_reg4_dinov2", TIMM_VIT), ("resnet10t", {"channels": [8, 8, 16, 16]})]
)
def test_timms_own_models(name, sizes, tmp_path):
    model = shaken(timm.create_model(name, num_classes=0, pretrained_cfg_overlay={"input_size": (3, 32, 32)}, **sizes))
    timm.models._hub.save_for_hf(model, tmp_path, model_args=sizes, safe_serialization=True)
    config = timm.data.resolve_model_data_config(model)
    images = torch.stack(list(map(timm.data.create_transform(**config | {"crop_pct": 1}), PHOTOS)))
    encoder = from_the_store(str(tmp_path))
    found, maps = (
        encoder.encode(PIXELS, list(encoder.spec.shapes)),
        model.forward_intermediates(images, intermediates_only=True),
    )
    assert encoder.spec.preprocessing[:4] == (32, config["interpolation"], "shortest", config["crop_pct"])
    assert_close(found["embedding"], F.normalize(model(images)))
    if "vit" in name:
        assert_pools(found, [block.flatten(2).mT for block in maps])
    else:
        assert_stages(found, maps)


def saved(model, folder):
    """Its encoder, and its processor's input."""
    processor = transformers.ViTImageProcessor(size=32, image_mean=[0.4, 0.5, 0.6], image_std=[0.2, 0.3, 0.4])
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return from_the_store(str(folder)), processor(PHOTOS, return_tensors="pt")["pixel_values"]


def built(kind, **options):
    return shaken(transformers.AutoModel.from_config(getattr(transformers, f"{kind}Config")(**options)))


@pytest.mark.parametrize(("kind", "prefix"), [("ViT", 1), ("Dinov2WithRegisters", 5), ("ViTMAE", 1), ("IJepa", 0)])
def test_transformers_vits(kind, prefix, tmp_path):
    encoder, images = saved(model := built(kind, **VISION), tmp_path)
    model.config.mask_ratio = 0.0
    output, found = model(images, output_hidden_states=True), encoder.encode(PIXELS, list(encoder.spec.shapes))
    last = output.last_hidden_state
    assert_close(found["embedding"], F.normalize(last[:, 0] if prefix else last.mean(1)))
    assert_pools(found, [state[:, prefix:] for state in output.hidden_states[1:]])
    with pytest.raises(TraitshotError, match="reads no text"):
        embed_texts(encoder, TEXTS)


@pytest.mark.parametrize(
    ("kind", "sizes"),
    [
        (
            "Swin",
            {
                "image_size": 32,
                "patch_size": 2,
                "embed_dim": 8,
                "depths": [2, 1, 1, 1],
                "num_heads": [1, 2, 2, 2],
                "window_size": 2,
            },
        ),
        ("ConvNext", {"depths": [1, 1, 1, 1], "hidden_sizes": [8, 16, 24, 32], "patch_size": 2}),
        ("ResNet", {"depths": [1, 2, 1, 1], "hidden_sizes": [8, 16, 24, 32], "embedding_size": 8}),
    ],
)
def test_transformers_staged_networks(kind, sizes, tmp_path):
    encoder, images = saved(model := built(kind, **sizes), tmp_path)
    output, found = model(images, output_hidden_states=True), encoder.encode(PIXELS, list(encoder.spec.shapes))
    assert_close(found["embedding"], F.normalize(output.pooler_output.flatten(1)))
    maps = output.get("reshaped_hidden_states", output.hidden_states)
    assert_stages(found, [maps[1], maps[2], maps[4]] if kind == "Swin" else maps)


@pytest.mark.parametrize("kind", ["CLIP", "Siglip"])
def test_transformers_models_with_text(kind, tmp_path):
    words = {word: number for number, word in enumerate(["?", "a", "cat", "red", "end"])}
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, "?"))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    backend.post_processor = tokenizers.processors.TemplateProcessing("$A end", special_tokens=[("end", 4)])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="end", pad_token="end")
    tokenizer.save_pretrained(tmp_path)
    text = VIT | {"vocab_size": 5, "max_position_embeddings": 16, "eos_token_id": 4, "bos_token_id": 0}
    encoder, images = saved(model := built(kind, vision_config=VISION, text_config=text), tmp_path)
    texts = [text.lower() for text in TEXTS]
    tokens = tokenizer(texts, padding="max_length", truncation=True, max_length=16, return_tensors="pt").input_ids
    output, found = model(tokens, images), encoder.encode(PIXELS, list(encoder.spec.shapes))
    assert_close(found["embedding"], output.image_embeds)
    assert_close(embed_texts(encoder, texts[:2]), output.text_embeds[:2])
    assert isinstance(encoder.text.network, Graph)
    assert encoder.spec.logit_scale == pytest.approx(model.logit_scale.exp().item(), abs=0.01)
    vision = model.vision_model
    inner = vision(images, output_hidden_states=True)
    assert_pools(found, [state[:, -16:] for state in inner.hidden_states[1:]])
    last = inner.last_hidden_state[:, -1:]
    patch = model.visual_projection(vision.post_layernorm(last[:, 0])) if kind == "CLIP" else vision.head(last)
    assert_close(found["patches"][:, -1], patch)


def test_a_model_of_format_1_keeps_token_0_of_a_rescaled_view(tmp_path):
    saved(model := built("IJepa", **VISION), tmp_path)
    pixels = torch.randint(256, (2, 48, 48, 3), dtype=torch.uint8)
    images = (pixels / 255 - torch.tensor([0.4, 0.5, 0.6])) / torch.tensor([0.2, 0.3, 0.4])
    output = model(F.interpolate(images.permute(0, 3, 1, 2), 32, mode="bicubic"), output_hidden_states=True)
    found = FormerExtra(str(tmp_path), FP32, 48).encode(pixels)
    assert_close(found["embedding"], F.normalize(output.last_hidden_state[:, 0]))
    assert_close(found["late"], F.layer_norm(output.hidden_states[-1][:, 1:], [32]).mean(1))


def test_layers_that_a_checkpoint_lacks_leave_its_fingerprint_alone(tmp_path, monkeypatch):
    first, _ = saved(transformers.ViTForImageClassification(transformers.ViTConfig(**VISION)), tmp_path / "vit")
    weights = first.spec.weights
    monkeypatch.setenv("TRAITSHOT_CACHE", str(tmp_path / "store"))
    assert Encoder(first.name, FP32).spec.weights == weights


def test_an_untrained_pooler_is_passed_over(tmp_path):
    model = shaken(transformers.BeitForMaskedImageModeling(transformers.BeitConfig(**VISION, vocab_size=8)))
    encoder, images = saved(model, tmp_path)
    assert_close(encoder.encode(PIXELS)["embedding"], F.normalize(model.beit(images).last_hidden_state[:, 0]))


def test_a_checkpoint_that_lacks_weights_in_use_is_refused(tmp_path):
    built("ViT", **VISION).save_pretrained(tmp_path)
    transformers.ViTImageProcessor(size=32).save_pretrained(tmp_path)
    weights = safetensors.torch.load((tmp_path / "model.safetensors").read_bytes())
    del weights["layernorm.weight"]
    safetensors.torch.save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(TraitshotError, match="lacks weights"):
        _ = Encoder(str(tmp_path), FP32).spec
