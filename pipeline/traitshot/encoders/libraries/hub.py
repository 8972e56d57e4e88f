"""What `transformers.AutoModel` loads, from the hub or a folder."""

from collections.abc import Sequence
from functools import partial
from inspect import signature
from typing import Any

import torch
import transformers
from PIL import Image
from torch import Tensor

from traitshot.core.errors import TraitshotError
from traitshot.core.features import Features
from traitshot.data.views import Preprocessing
from traitshot.encoders.libraries.pretrained import (
    Pretrained,
    Reading,
    Text,
    downloaded,
    fingerprint,
    inner_layers,
    revision_of,
)
from traitshot.encoders.libraries.timm_models import load_timm
from traitshot.encoders.tokenizing import portable
from traitshot.encoders.towers import Colours


def load_hub_model(name: str, size: int | None, revision: str | None) -> Pretrained:
    model, missing = hub_model(name, revision)
    if hasattr(model, "timm_model"):
        return load_timm(f"hf-hub:{name}", size, revision)
    if any(key.startswith("pooler.") for key in missing) and not hasattr(model.pooler, "dense"):
        model.pooler = None  # it was never trained
    weights, processor = fingerprint(model), hub_processor(name, revision)
    for weight in missing.values():  # so that an output that depends on one is refused
        weight.fill_(torch.nan)
    preprocessing, colours = preprocessing_of(name, processor)
    preprocessing, revision = preprocessing._replace(size=size or preprocessing.size), revision or revision_of(name)
    if _has_text(model):
        scale = round(model.logit_scale.exp().item(), 2) if hasattr(model, "logit_scale") else 100.0
        image = Reading(partial(_read_with_text, _resizing(model.get_image_features, size)), model)
        return Pretrained(weights, revision, image, preprocessing, colours, scale, partial(_text, name, model))
    read = partial(_read_image_only, getattr(processor, "do_flip_channel_order", False), _resizing(model.forward, size))
    return Pretrained(weights, revision, Reading(read, model), preprocessing, colours)


def hub_model(name: str, revision: str | None = None) -> tuple[Any, Features]:
    """The model, and the weights that its checkpoint lacks, at zero. No pickle or repository's own code is run."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    safely: dict[str, Any] = {"dtype": "float32", "use_safetensors": True, "trust_remote_code": False}
    load = partial(transformers.AutoModel.from_pretrained, name, revision=revision, output_loading_info=True, **safely)
    model, loaded = downloaded(name, load)
    if model.main_input_name != "pixel_values" and not _has_text(model):
        raise TraitshotError(f"{name!r} is not an image encoder. Try ViT-B-32 or facebook/dinov2-small.")
    state = model.eval().requires_grad_(False).state_dict()
    return model, {key: state[key].zero_() for key in loaded["missing_keys"] if state[key].is_floating_point()}


def hub_processor(name: str, revision: str | None = None) -> Any:
    load = transformers.AutoImageProcessor.from_pretrained
    return downloaded(name, partial(load, name, revision=revision, trust_remote_code=False))


def _has_text(model: Any) -> bool:
    return hasattr(model, "get_text_features") and hasattr(model, "get_image_features")


def _resizing(forward: Any, size: int | None) -> dict[str, Any]:
    """Some models interpolate their position embeddings only if they are asked to."""
    option = "interpolate_pos_encoding"
    return {option: True} if size and option in signature(forward).parameters else {}


def preprocessing_of(name: str, processor: Any) -> tuple[Preprocessing, Colours]:
    """Processors describe themselves in many ways, so the size and colours are read off a black and a white image."""
    ends = processor([Image.new("RGB", (64, 64), end) for end in ("black", "white")], return_tensors="pt")
    pixels = ends["pixel_values"].double()
    if pixels.ndim != 4 or pixels.shape[1:] != (3, size := pixels.shape[2], size):
        raise TraitshotError(f"The encoder {name!r} needs padded or oblong images, which are not supported.")
    black, white = pixels[..., size // 2, size // 2]
    colours = Colours(*((value / (white - black)).round(decimals=5).tolist() for value in (-black, 1)))
    if hasattr(processor, "data_config"):  # timm's
        return Preprocessing(size), colours
    scaled = processor.size.get("shortest_edge") or processor.size.get("height") or size
    crop_pct = (size < 384 and getattr(processor, "crop_pct", None)) or min(1, size / scaled)  # the first is ConvNeXt's
    return Preprocessing(size, Image.Resampling(processor.resample).name.lower(), crop_pct=crop_pct), colours


def _read_image_only(flips: bool, options: dict[str, Any], model: Any, images: Tensor) -> Features:
    """The embedding is the model's own pooling, unless that is a dense layer, which few checkpoints have trained."""
    images = images.flip(1) if flips else images
    if hasattr(model.config, "mask_ratio"):  # ViT-MAE hides and shuffles patches, even in eval mode
        model.config.mask_ratio, count = 0.0, (images.shape[-1] // model.config.patch_size) ** 2
        options = options | {"noise": torch.arange(count, device=images.device).expand(images.shape[0], -1)}
    output = model(pixel_values=images, output_hidden_states=True, **options)
    last, pooled = output.last_hidden_state, output.get("pooler_output")
    prefix = _prefix_tokens(model.config, images, output)
    if pooled is None or hasattr(getattr(model, "pooler", None), "dense"):
        pooled = last.mean((2, 3)) if last.ndim == 4 else last[:, 0] if prefix else last.mean(1)
    return {"embedding": pooled.flatten(1), **_inner(output, prefix)}


def _read_with_text(options: dict[str, Any], model: Any, images: Tensor) -> Features:
    """SigLIP's patch token is what its attention pool makes of that patch alone."""
    output = model.get_image_features(pixel_values=images, output_hidden_states=True, **options)
    prefix = _prefix_tokens(model.config.vision_config, images, output)
    features, vision = {"embedding": output.pooler_output, **_inner(output, prefix)}, model.vision_model
    patches = output.last_hidden_state[:, prefix:]
    if model.config.model_type == "siglip":
        features["patches"] = vision.head(patches.flatten(0, 1)[:, None]).view_as(patches)
    elif model.config.model_type == "clip":
        features["patches"] = model.visual_projection(vision.post_layernorm(patches))
    return features


def _prefix_tokens(config: Any, images: Tensor, output: Any) -> int:
    """How many class and register tokens stand before the patches."""
    patch, last = getattr(config, "patch_size", None), output.last_hidden_state
    return max(0, last.shape[1] - (images.shape[-1] // patch) ** 2) if last.ndim == 3 and isinstance(patch, int) else 0


def _inner(output: Any, prefix: int) -> Features:
    return inner_layers([state[:, prefix:] for state in output.get("hidden_states", ())[1:]])


def _text(name: str, model: Any) -> Text:
    tokenizer = downloaded(name, lambda: transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False))
    kind, context = model.config.model_type, min(77, model.config.text_config.max_position_embeddings)

    def tokenize(texts: Sequence[str]) -> Tensor:
        own = [text.lower() if kind == "siglip" else text for text in texts]
        return tokenizer(own, padding="max_length", truncation=True, max_length=context, return_tensors="pt").input_ids

    def read(model: Any, tokens: Tensor) -> Features:
        mask = None if kind in ("clip", "siglip") else tokens != tokenizer.pad_token_id  # SigLIP reads its padding
        return {"embedding": model.get_text_features(input_ids=tokens, attention_mask=mask).pooler_output}

    causal = kind == "clip" and tokenizer.eos_token_id == len(tokenizer) - 1
    return Text(Reading(read, model), portable(tokenize, tokenizer), causal)
