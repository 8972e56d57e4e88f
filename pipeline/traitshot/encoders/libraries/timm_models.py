"""timm's networks, by themselves or as the image side of an open_clip model."""

from typing import Any

import timm
from torch import Tensor

from traitshot.core.features import Features
from traitshot.data.views import Preprocessing
from traitshot.encoders.libraries.pretrained import (
    Pretrained,
    Reading,
    downloaded,
    fingerprint,
    inner_layers,
    revision_of,
)
from traitshot.encoders.towers import Colours


def repository_of(name: str) -> str | None:
    """Where the weights of `resnet18` or `resnet18.a1_in1k` are on the hub."""
    try:
        return getattr(timm.models.get_pretrained_cfg(name), "hf_hub_id", None)
    except RuntimeError:  # an unknown tag
        return None


def load_timm(source: str, size: int | None, revision: str | None) -> Pretrained:
    """`source` starts with `hf-hub:` or `local-dir:`."""
    model: Any = downloaded(source, lambda: timm.create_model(source, pretrained=True, num_classes=0), revision)
    own, weights = timm.data.resolve_model_data_config(model.eval().requires_grad_(False)), fingerprint(model)
    if size:
        resize_timm(model, size)
    preprocessing = Preprocessing(size or own["input_size"][-1], own["interpolation"], crop_pct=min(1, own["crop_pct"]))
    colours, revision = Colours(list(own["mean"]), list(own["std"])), revision or revision_of(source.partition(":")[2])
    return Pretrained(weights, revision, Reading(_read_timm, model), preprocessing, colours)


def resize_timm(model: Any, size: int) -> None:
    """A network without position embeddings reads any size as it is."""
    if hasattr(model, "set_input_size"):
        model.set_input_size(img_size=(size, size))


def _read_timm(model: Any, images: Tensor) -> Features:
    last, inner = _features(model, images)
    return {"embedding": model.forward_head(last), **inner}


def read_timm_in_clip(visual: Any, images: Tensor) -> Features:
    """A patch token is what the pooling and the projection make of that patch alone."""
    trunk = visual.trunk
    last, inner = _features(trunk, images)
    if last.ndim == 3:
        prefix = getattr(trunk, "num_prefix_tokens", 0)
        alone = last[:, prefix:].flatten(0, 1)[:, None].expand(-1, 1 + prefix, -1)
    elif getattr(trunk, "output_fmt", "") == "NHWC":
        alone = last.flatten(0, 2)[:, None, None]
    else:
        alone = last.flatten(2).mT.flatten(0, 1)[..., None, None]
    embedding, patches = (visual.head(trunk.forward_head(x)) for x in (last, alone))
    return {"embedding": embedding, "patches": patches.unflatten(0, (images.shape[0], -1)), **inner}


def _features(model: Any, images: Tensor) -> tuple[Tensor, Features]:
    """What the pooling reads, and the inner layers."""
    if not hasattr(model, "forward_intermediates"):
        return model.forward_features(images), {}
    tokens = isinstance(model, timm.models.VisionTransformer | timm.models.Eva)
    last, layers = model.forward_intermediates(images, output_fmt="NLC" if tokens else "NCHW")
    return last, inner_layers(layers)
