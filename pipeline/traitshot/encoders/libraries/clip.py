"""Backbones: open_clip models by name."""

from typing import Any, NamedTuple

import open_clip
from open_clip.modified_resnet import ModifiedResNet
from open_clip.transformer import VisionTransformer

from traitshot.core.errors import TraitshotError, some
from traitshot.data.views import Preprocessing
from traitshot.encoders.libraries.clip_towers import WrappedSigLIP, resnet_tower, text_tower, vit_tower
from traitshot.encoders.libraries.weights import fingerprint, pretrained
from traitshot.encoders.towers.base import Tower

SCHEMES = ("hf-hub:", "local-dir:")


class Clip(NamedTuple):
    image: Tower
    text: Any
    preprocessing: Preprocessing
    weights: str
    logit_scale: float


def resolve(name: str) -> tuple[str, str | None]:
    """A backbone's open_clip architecture and tag, from `ARCHITECTURE`, `ARCHITECTURE:TAG` or a scheme."""
    if name.startswith(SCHEMES):
        return name, None
    architecture, _, tag = name.partition(":")
    known = {model.lower(): model for model in open_clip.list_models()}
    if architecture.replace("/", "-").lower() not in known:
        raise TraitshotError(f"backbone: open_clip has no model {name!r}. Try RN50, ViT-B-32 or ViT-B-16.")
    architecture = known[architecture.replace("/", "-").lower()]
    tags = open_clip.list_pretrained_tags_by_model(architecture)
    tag = tag or ("openai" if "openai" in tags else next(iter(tags), ""))
    if tag not in tags:
        raise TraitshotError(f"backbone: {architecture} has no weights {tag!r}. It has: {some(tags) or 'none'}.")
    # open_clip only warns when weights trained with QuickGELU meet an architecture without it.
    architecture = architecture.removesuffix("-quickgelu")
    quick = open_clip.get_pretrained_cfg(architecture, tag).get("quick_gelu")
    return architecture + ("-quickgelu" if quick else ""), tag


def load_clip(name: str) -> Clip:
    architecture, tag = resolve(name)
    model = pretrained(name, lambda: open_clip.create_model(architecture, pretrained=tag, require_pretrained=True))
    tokenizer = pretrained(name, lambda: _tokenizer(architecture))
    model.eval().requires_grad_(False)
    weights, visual = fingerprint(model), getattr(model, "visual", None)
    image = _image_tower(name, visual)
    preprocessing = _preprocessing(name, model.visual.preprocess_cfg)
    del model.visual
    return Clip(image, text_tower(model, tokenizer), preprocessing, weights, round(model.logit_scale.exp().item(), 2))


def _tokenizer(architecture: str) -> Any:
    """An empty `config` keeps transformers from asking for a config.json, which SigLIP's repositories lack."""
    if "siglip" in architecture.lower():
        from transformers import PreTrainedConfig

        return open_clip.get_tokenizer(architecture, config=PreTrainedConfig())
    return open_clip.get_tokenizer(architecture)


def _image_tower(name: str, visual: Any) -> Tower:
    if hasattr(getattr(visual, "trunk", None), "attn_pool"):
        return WrappedSigLIP(visual)
    if isinstance(visual, ModifiedResNet):
        return resnet_tower(visual)
    if isinstance(visual, VisionTransformer) and visual.attn_pool is None:
        return vit_tower(visual)
    family = "attention-pooled ViTs (CoCa)" if isinstance(visual, VisionTransformer) else type(visual).__name__
    raise _no_patches(name, family)


def _preprocessing(name: str, preprocess: dict[str, Any]) -> Preprocessing:
    size = preprocess["size"]
    height, width = (size, size) if isinstance(size, int) else size
    if height != width or preprocess["resize_mode"] not in ("shortest", "squash"):
        raise TraitshotError(f"backbone: {name!r} needs padded or oblong images, which are not supported.")
    return Preprocessing(height, preprocess["interpolation"], preprocess["resize_mode"])


def _no_patches(name: str, family: str) -> TraitshotError:
    return TraitshotError(
        f"backbone: {name!r} is refused, because {family} give no patch tokens in the text space. "
        "Use a ResNet or a plain ViT, such as RN50 or ViT-B-32."
    )
