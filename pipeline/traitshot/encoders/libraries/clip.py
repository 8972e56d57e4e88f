"""open_clip's models."""

from functools import partial
from typing import Any

import open_clip
import torch
from open_clip.modified_resnet import ModifiedResNet
from open_clip.timm_model import TimmModel
from open_clip.transformer import VisionTransformer
from timm.layers import resample_abs_pos_embed
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.errors import TraitshotError, some
from traitshot.core.features import Features
from traitshot.data.views import Preprocessing
from traitshot.encoders.libraries.pretrained import (
    Pretrained,
    Reading,
    Text,
    downloaded,
    fingerprint,
    numbered,
    revision_of,
)
from traitshot.encoders.libraries.timm_models import read_timm_in_clip, resize_timm
from traitshot.encoders.tokenizing import portable
from traitshot.encoders.towers import Colours

SCHEMES = ("hf-hub:", "local-dir:")


def architecture_of(name: str) -> str | None:
    known = {model.lower(): model for model in open_clip.list_models()}
    return known.get(name.partition(":")[0].replace("/", "-").lower())


def has_weights(name: str) -> bool:
    return name.startswith(SCHEMES) or bool(open_clip.list_pretrained_tags_by_model(architecture_of(name) or ""))


def resolve(name: str) -> tuple[str, str | None]:
    """The architecture and tag, from `ARCHITECTURE`, `ARCHITECTURE:TAG` or a scheme."""
    if name.startswith(SCHEMES) or not (architecture := architecture_of(name)):
        return name, None
    tags = open_clip.list_pretrained_tags_by_model(architecture)
    tag = name.partition(":")[2] or ("openai" if "openai" in tags else next(iter(tags), ""))
    if tag not in tags:
        raise TraitshotError(f"The encoder {architecture} has no weights {tag!r}. It has: {some(tags) or 'none'}.")
    # open_clip only warns when weights trained with QuickGELU meet an architecture without it.
    architecture = architecture.removesuffix("-quickgelu")
    quick = open_clip.get_pretrained_cfg(architecture, tag).get("quick_gelu")
    return architecture + ("-quickgelu" if quick else ""), tag


def load_clip(name: str, size: int | None, revision: str | None) -> Pretrained:
    architecture, tag = resolve(name)
    create = partial(open_clip.create_model, architecture, pretrained=tag, require_pretrained=True)
    model = downloaded(name, create, revision)
    model.eval().requires_grad_(False)
    if (visual := getattr(model, "visual", None)) is None:
        raise TraitshotError(f"The encoder {name!r} does not read images.")
    weights, own = fingerprint(model), visual.preprocess_cfg
    del model.visual
    height, width = (own["size"],) * 2 if isinstance(own["size"], int) else own["size"]
    if height != width or own["resize_mode"] not in ("shortest", "squash"):
        raise TraitshotError(f"The encoder {name!r} needs padded or oblong images, which are not supported.")
    if size:
        _resize(visual, size)
    preprocessing = Preprocessing(size or height, own["interpolation"], own["resize_mode"])
    colours, scale = Colours(list(own["mean"]), list(own["std"])), round(model.logit_scale.exp().item(), 2)
    source = open_clip.get_pretrained_cfg(architecture, tag).get("hf_hub", "") if tag else name.partition(":")[2]
    revision = revision or revision_of("/".join(source.split("/")[:2]))
    return Pretrained(weights, revision, _image(visual), preprocessing, colours, scale, partial(_text, name, model))


def _resize(visual: Any, size: int) -> None:
    """Position embeddings are interpolated to the new grid."""
    if isinstance(visual, TimmModel):
        resize_timm(visual.trunk, size)
        return
    owner, stride = (visual.attnpool, 32) if isinstance(visual, ModifiedResNet) else (visual, visual.patch_size[0])
    positions = owner.positional_embedding
    positions.data = resample_abs_pos_embed(positions[None], [size // stride] * 2)[0]


def _image(visual: Any) -> Reading:
    if isinstance(visual, ModifiedResNet):  # in bf16, its first layers would cause nearly all the loss of precision
        return Reading(_read_resnet, visual, exact=[visual.conv1, visual.conv2, visual.conv3, visual.layer1[0]])
    if isinstance(visual, VisionTransformer):
        return Reading(_read_vit, visual)
    return Reading(read_timm_in_clip if isinstance(visual, TimmModel) else lambda net, x: {"embedding": net(x)}, visual)


def _read_vit(vit: Any, images: Tensor) -> Features:
    """Patch tokens pass the last norm and the projection. CoCa's pool leaves them outside the text space."""
    x = vit._embeds(images).float()
    blocks = [(x := block(x))[:, 1:] for block in vit.transformer.resblocks]
    patches = {} if vit.attn_pool else {"patches": F.linear(vit.ln_post(x[:, 1:]), vit.proj.T)}
    return {"embedding": F.linear(vit._pool(x)[0], vit.proj.T), **patches, **numbered(blocks)}


def _read_resnet(net: Any, images: Tensor) -> Features:
    """A patch token is a position passed through the attention pool's value and output projections."""
    x, pool = net.stem(images), net.attnpool
    stages = [x := stage(x) for stage in (net.layer1, net.layer2, net.layer3, net.layer4)]
    x = x.flatten(2).mT
    patches = F.linear(x, pool.c_proj.weight @ pool.v_proj.weight, pool.c_proj(pool.v_proj.bias))
    return {"embedding": _attention_pool(pool, x), "patches": patches, **numbered(stages)}


def _attention_pool(pool: Any, x: Tensor) -> Tensor:
    """`AttentionPool2d`, for only the one query that it keeps."""
    x = torch.cat([x.mean(1, keepdim=True), x], 1) + pool.positional_embedding
    projected = pool.q_proj(x[:, :1]), pool.k_proj(x), pool.v_proj(x)
    heads = (part.unflatten(2, (pool.num_heads, -1)).transpose(1, 2) for part in projected)
    return pool.c_proj(F.scaled_dot_product_attention(*heads).flatten(1))


def _text(name: str, model: Any) -> Text:
    tokenizer = downloaded(name, partial(_tokenizer, resolve(name)[0]))
    causal = getattr(model, "attn_mask", None) is not None and model.text_pool_type == "argmax"
    read = _read_causal_text if causal else lambda model, tokens: {"embedding": model.encode_text(tokens)}
    return Text(Reading(read, model), portable(tokenizer, getattr(tokenizer, "tokenizer", tokenizer)), causal)


def _tokenizer(architecture: str) -> Any:
    """An empty `config` keeps transformers from asking for a config.json, which SigLIP's repositories lack."""
    if "siglip" in architecture.lower() and not architecture.startswith("local-dir:"):
        from transformers import PreTrainedConfig

        return open_clip.get_tokenizer(architecture, config=PreTrainedConfig())
    return open_clip.get_tokenizer(architecture)


def _read_causal_text(clip: Any, tokens: Tensor) -> Features:
    """`CLIP.encode_text`, for fewer tokens than the whole context."""
    length = tokens.shape[1]
    x = clip.token_embedding(tokens) + clip.positional_embedding[:length]
    x = clip.transformer(x, attn_mask=clip.attn_mask[:length, :length])
    end, project = clip.ln_final(open_clip.transformer.text_global_pool(x, tokens, "argmax")), clip.text_projection
    return {"embedding": end if project is None else project(end) if callable(project) else F.linear(end, project.T)}
