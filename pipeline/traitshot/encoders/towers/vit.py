"""Vision transformers: CLIP's and DINOv2."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from traitshot.core.features import Features
from traitshot.encoders.towers.base import Tower, pool_blocks
from traitshot.encoders.towers.layers import Dense
from traitshot.encoders.towers.transformer import Shape, blocks


class ViTTower(Tower):
    """CLIP's has a `dim`: it norms its first tokens, and projects its last into a text space of that size.

    `grid` is the side of the learned position embeddings, which are resampled for any other number of patches.
    """

    def __init__(
        self,
        mean: Sequence[float],
        std: Sequence[float],
        shape: Sequence[Any],
        patch: int,
        grid: int,
        dim: int | None = None,
    ) -> None:
        super().__init__(mean, std)
        own = Shape(*shape)
        self.patch = patch
        self.embed = Dense(patch * patch * 3, own.width)
        self.token = nn.Parameter(torch.empty(1, 1, own.width))  # with its position added
        self.positions = nn.Parameter(torch.empty(grid * grid, own.width))
        self.first_norm = nn.LayerNorm(own.width, own.epsilon) if dim else nn.Identity()
        self.blocks = blocks(own)
        self.last_norm = nn.LayerNorm(own.width, own.epsilon)
        self.project = Dense(own.width, dim) if dim else None

    def features(self, images: Tensor) -> Features:
        x = self._tokens(images)
        outputs = [x := block(x) for block in self.blocks]
        normed = self.last_norm(x)
        if self.project is None:
            return {"embedding": normed[:, 0], **pool_blocks(outputs)}
        projected = self.project(normed)
        return {"embedding": projected[:, 0], "patches": projected[:, 1:], **pool_blocks(outputs)}

    def _tokens(self, images: Tensor) -> Tensor:
        side, patch = images.shape[-1] // self.patch, self.patch
        rows = images.permute(0, 2, 3, 1)[:, : side * patch, : side * patch].to(self.embed.weight.dtype)
        patches = rows.reshape(-1, side, patch, side, patch * 3).transpose(2, 3).reshape(-1, side**2, patch**2 * 3)
        x = self.embed(patches) + self._positions(side)
        return self.first_norm(torch.cat([self.token.expand(x.shape[0], -1, -1), x], 1))

    def _positions(self, side: int) -> Tensor:
        if (grid := math.isqrt(len(self.positions))) == side:
            return self.positions
        planes = self.positions.view(1, grid, grid, -1).permute(0, 3, 1, 2)
        return F.interpolate(planes, (side, side), mode="bicubic")[0].flatten(1).T
