"""An open_clip model's two sides as towers. The usual architectures become traitshot's own; others are wrapped."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import open_clip
from open_clip.transformer import ResidualAttentionBlock
from tokenizers import Regex, Tokenizer, models, pre_tokenizers, processors
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from traitshot.core.features import Features
from traitshot.core.tensors import State
from traitshot.encoders.libraries.folding import Matrix, layer, patch_embedding, scaled_queries
from traitshot.encoders.towers.assembly import assemble
from traitshot.encoders.towers.base import Tower, pool_blocks
from traitshot.encoders.towers.layers import Dense
from traitshot.encoders.towers.resnet import ResNetTower
from traitshot.encoders.towers.text import TextTower
from traitshot.encoders.towers.transformer import Shape
from traitshot.encoders.towers.vit import ViTTower

QUICK_GELU_SLOPE = 1.702


def resnet_tower(net: Any) -> Tower:
    stages, pool = [net.layer1, net.layer2, net.layer3, net.layer4], net.attnpool
    names = ["stem.4", *(f"stages.0.{place}" for place in range(len(net.layer1) - 1))]
    names += [f"stages.{number}.{place}" for number in (1, 2, 3) for place in range(len(stages[number]))]
    state = _convolutions(net, ["stem.0", "stem.1", "stem.2"])
    for name, block in zip(names, (block for stage in stages for block in stage), strict=True):
        state |= _convolutions(block, [f"{name}.narrow", f"{name}.mix", f"{name}.widen"])
        state |= _convolutions(block.downsample, [f"{name}.shortcut"]) if block.downsample else {}
    patch = Matrix(pool.c_proj.weight @ pool.v_proj.weight, pool.c_proj(pool.v_proj.bias))
    parts = {"query": pool.q_proj, "key": pool.k_proj, "value": pool.v_proj, "output": pool.c_proj, "patch": patch}
    for name, part in parts.items():
        state |= layer(f"pool.{name}", part)
    options = {"depths": list(map(len, stages)), "width": net.conv3.out_channels, "heads": pool.num_heads}
    options |= {"grid": net.grid_size[0], "dim": net.output_dim, **_colours(net)}
    return assemble(ResNetTower, options, state | {"pool.positions": pool.positional_embedding})


def vit_tower(vit: Any) -> Tower:
    shape = _usual_shape(vit.transformer)
    if shape is None or vit.pool_type != "tok" or isinstance(vit.ln_pre, nn.Identity):
        return WrappedViT(vit)
    state = {
        "token": (vit.class_embedding + vit.positional_embedding[0])[None, None],
        "positions": vit.positional_embedding[1:],
        **patch_embedding(vit.conv1),
        **layer("first_norm", vit.ln_pre),
        **_blocks(vit.transformer, shape),
        **layer("last_norm", vit.ln_post),
        **layer("project", Matrix(vit.proj.T.contiguous())),
    }
    options = {"shape": shape, "patch": vit.patch_size[0], "grid": vit.grid_size[0], "dim": vit.output_dim}
    return assemble(ViTTower, options | _colours(vit), state)


def text_tower(clip: Any, tokenizer: Any) -> Any:
    usual = (
        getattr(clip, "attn_mask", None) is not None
        and clip.text_pool_type == "argmax"
        and isinstance(clip.text_projection, Tensor)
        and type(tokenizer) is open_clip.SimpleTokenizer
        and (tokenizer.clean_fn, tokenizer.reduction_fn) == (open_clip.tokenizer.get_clean_fn("lower"), None)
    )
    if not usual or (shape := _usual_shape(clip.transformer)) is None:
        return WrappedText(clip, tokenizer)
    state = {
        "words": clip.token_embedding.weight,
        "positions": clip.positional_embedding,
        **_blocks(clip.transformer, shape),
        **layer("last_norm", clip.ln_final),
        **layer("project", Matrix(clip.text_projection.T.contiguous())),
    }
    options = {"shape": shape, "words": len(state["words"]), "context": len(state["positions"])}
    options |= {"dim": clip.text_projection.shape[1], "tokenizer": _portable(tokenizer).to_str()}
    return assemble(TextTower, options, state)


class WrappedViT(Tower):
    """Any other `VisionTransformer`, run by open_clip. Patches pass the last norm and the projection."""

    def __init__(self, vit: Any) -> None:
        super().__init__(**_colours(vit))
        self.vit, self.blocks = vit, vit.transformer.resblocks

    @property
    def trunk(self) -> nn.Module:
        return self.blocks

    def features(self, images: Tensor) -> Features:
        vit = self.vit
        x = vit._embeds(images.contiguous()).float()
        outputs = [x := block(x) for block in self.blocks]
        pooled, _ = vit._pool(x)
        return {"embedding": pooled @ vit.proj, "patches": vit.ln_post(x[:, 1:]) @ vit.proj, **pool_blocks(outputs)}


class WrappedSigLIP(Tower):
    """timm's attention-pooled ViT. A patch token is one patch passed through the pool by itself."""

    def __init__(self, visual: Any) -> None:
        super().__init__(**_colours(visual))
        self.vit, self.blocks = visual.trunk, visual.trunk.blocks
        _use_dense(self.blocks)

    @property
    def trunk(self) -> nn.Module:
        return self.blocks

    def features(self, images: Tensor) -> Features:
        x = self.vit.patch_embed(images) + self.vit.pos_embed
        outputs = [x := block(x) for block in self.blocks]
        x = self.vit.norm(x)
        patches = self.vit.attn_pool(x.flatten(0, 1)[:, None]).view_as(x)
        return {"embedding": self.vit.attn_pool(x), "patches": patches, **pool_blocks(outputs, 0)}


def _use_dense(module: nn.Module) -> None:
    for part in module.modules():
        if type(part) is nn.Linear:
            part.__class__, part.activation = Dense, "none"


class WrappedText(nn.Module):
    """Any other text encoder, run by open_clip."""

    def __init__(self, clip: Any, tokenizer: Any) -> None:
        super().__init__()
        self.clip, self.tokenize, self.trunk = clip, tokenizer, getattr(clip, "text", clip).transformer
        _use_dense(self.trunk)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.clip.encode_text(tokens, normalize=True).float()


def _colours(visual: Any) -> dict[str, Any]:
    return {name: visual.preprocess_cfg[name] for name in ("mean", "std")}


def _convolutions(module: nn.Module, names: Sequence[str]) -> State:
    """The module's own convolutions in order, each with the batch norm that follows it."""
    pairs = [pair for pair in pairwise(module.children()) if isinstance(pair[0], nn.Conv2d)]
    layers = (layer(name, fuse_conv_bn_eval(*pair)) for name, pair in zip(names, pairs, strict=True))  # type: ignore[type-var, arg-type]
    return {name: value for own in layers for name, value in own.items()}


def _usual_shape(transformer: Any) -> Shape | None:
    """None unless the blocks are those of OpenAI's models, with QuickGELU or the exact GELU."""
    block: Any = transformer.resblocks[0]
    if type(block) is not ResidualAttentionBlock or not isinstance(block.ls_1, nn.Identity):
        return None
    gelu, (hidden, width) = block.mlp.gelu, block.mlp.c_fc.weight.shape
    quick = isinstance(gelu, open_clip.transformer.QuickGELU)
    if not quick and getattr(gelu, "approximate", None) != "none":
        return None
    activation: Any = "swish" if quick else "gelu"
    return Shape(len(transformer.resblocks), width, hidden, block.attn.num_heads, activation, block.ln_1.eps)


def _blocks(transformer: Any, shape: Shape) -> State:
    """QuickGELU, `x sigmoid(1.702 x)`, is `swish(1.702 x) / 1.702`, so its constants go into the weights."""
    slope = QUICK_GELU_SLOPE if shape.activation == "swish" else 1
    state: State = {}
    for number, block in enumerate(transformer.resblocks):
        name, attention, mlp = f"blocks.{number}", block.attn, block.mlp
        state |= {
            **layer(f"{name}.norm1", block.ln_1),
            **scaled_queries(f"{name}.qkv", Matrix(attention.in_proj_weight, attention.in_proj_bias), shape.heads),
            **layer(f"{name}.mix", attention.out_proj),
            **layer(f"{name}.norm2", block.ln_2),
            **layer(f"{name}.widen", mlp.c_fc, slope),
            **layer(f"{name}.narrow", Matrix(mlp.c_proj.weight / slope, mlp.c_proj.bias)),
        }
    return state


def _portable(simple: Any) -> Tokenizer:
    """open_clip's byte-pair tokenizer in the `tokenizers` library, which starts at once."""
    tokenizer = Tokenizer(models.BPE(simple.encoder, list(simple.bpe_ranks), end_of_word_suffix="</w>"))
    words = pre_tokenizers.Split(Regex(simple.pat.pattern), "removed", invert=True)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([words, pre_tokenizers.ByteLevel(False, use_regex=False)])
    ends = [("start", simple.sot_token_id), ("end", simple.eot_token_id)]
    tokenizer.post_processor = processors.TemplateProcessing("start $A end", special_tokens=ends)
    tokenizer.enable_truncation(simple.context_length)
    tokenizer.enable_padding(length=simple.context_length)
    return tokenizer
