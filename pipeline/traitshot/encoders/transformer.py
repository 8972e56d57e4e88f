"""CLIP's transformers, for images and for text, rearranged for inference."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from traitshot.encoders.tower import Features, Tower, pool_blocks

QUICK_GELU_SLOPE = 1.702


class ViTTower(Tower):
    """Takes over an open_clip `VisionTransformer`. Patches pass the last norm and the projection."""

    def __init__(self, visual: Any) -> None:
        super().__init__(visual.preprocess_cfg["mean"], visual.preprocess_cfg["std"])
        _fold_quick_gelu(visual.transformer)
        self.visual = visual

    @property
    def trunk(self) -> nn.Module:
        return self.visual.transformer

    def features(self, images: Tensor) -> Features:
        vit = self.visual
        x = vit._embeds(images.contiguous()).float()
        outputs = [x := block(x) for block in vit.transformer.resblocks]
        pooled, _ = vit._pool(x)
        return {"embedding": pooled @ vit.proj, "patches": vit.ln_post(x[:, 1:]) @ vit.proj, **pool_blocks(outputs)}


class TextTower(nn.Module):
    """An open_clip model's text side, which skips the padding wherever that is exact."""

    def __init__(self, clip: Any) -> None:
        super().__init__()
        self.clip = clip
        # Under a causal mask, nothing after the end token can reach it.
        self.causal = getattr(clip, "attn_mask", None) is not None and clip.text_pool_type == "argmax"
        self.trunk = clip.transformer if self.causal else nn.Identity()
        _fold_quick_gelu(self.trunk)

    def forward(self, tokens: Tensor) -> Tensor:
        """(texts, context) token ids -> (texts, dim) at unit length."""
        clip = self.clip
        if not self.causal:
            return clip.encode_text(tokens, normalize=True).float()
        ends = tokens.argmax(1)
        length = int(ends.max()) + 1
        x = clip.token_embedding(tokens[:, :length]) + clip.positional_embedding[:length]
        x = clip.transformer(x, attn_mask=clip.attn_mask[:length, :length])
        x = clip.ln_final(x[torch.arange(len(x)), ends])
        projection = clip.text_projection
        return F.normalize((projection(x) if callable(projection) else x @ projection).float(), dim=-1)


def _fold_quick_gelu(transformer: Any) -> None:
    """`x sigmoid(1.702 x)` is `silu(1.702 x) / 1.702`: with the constants in the weights, one pass of three."""
    for block in getattr(transformer, "resblocks", ()):
        if type(block.mlp.gelu).__name__ == "QuickGELU":
            block.mlp.c_fc.weight *= QUICK_GELU_SLOPE
            block.mlp.c_fc.bias *= QUICK_GELU_SLOPE
            block.mlp.c_proj.weight /= QUICK_GELU_SLOPE
            block.mlp.gelu = nn.SiLU(inplace=True)
