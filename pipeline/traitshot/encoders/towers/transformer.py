"""The one transformer that CLIP's two towers and DINOv2 are made of."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from traitshot.encoders.towers.layers import Activation, Dense

SCORES_AT_ONCE = 2**19  # what stays in a core's cache


class Shape(NamedTuple):
    layers: int
    width: int
    hidden: int
    heads: int
    activation: Activation
    epsilon: float


class Block(nn.Module):
    """Attention, then an MLP, each after a norm. The residual stream stays in fp32."""

    def __init__(self, shape: Shape, causal: bool) -> None:
        super().__init__()
        self.heads, self.causal = shape.heads, causal
        self.norm1, self.norm2 = (nn.LayerNorm(shape.width, shape.epsilon) for _ in range(2))
        self.qkv, self.mix = Dense(shape.width, 3 * shape.width), Dense(shape.width, shape.width)
        self.widen, self.narrow = Dense(shape.width, shape.hidden, shape.activation), Dense(shape.hidden, shape.width)

    def forward(self, x: Tensor) -> Tensor:
        """(images or texts, tokens, width) -> the same."""
        query, key, value = self.qkv(self.norm1(x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind()
        x = x + self.mix(attend(query, key, value, self.causal).flatten(2))
        return x.add_(self.narrow(self.widen(self.norm2(x))))


def blocks(shape: Shape, *, causal: bool = False) -> nn.ModuleList:
    return nn.ModuleList(Block(shape, causal) for _ in range(shape.layers))


def attend(query: Tensor, key: Tensor, value: Tensor, causal: bool) -> Tensor:
    """Each is (images, heads, tokens, width), and `query` is already scaled. Returns (images, tokens, heads, width).

    In bf16 on a processor, torch's fused kernel takes twice as long as two matrix products on a few images.
    """
    if causal or not query.is_cpu or query.dtype != torch.bfloat16:
        return F.scaled_dot_product_attention(query, key, value, is_causal=causal, scale=1).transpose(1, 2)
    images = max(1, SCORES_AT_ONCE // (query.shape[1] * query.shape[2] ** 2))
    parts = zip(query.split(images), key.split(images), value.split(images), strict=True)
    return torch.cat([((q @ k.contiguous().mT).softmax(-1) @ v).transpose(1, 2) for q, k, v in parts])
