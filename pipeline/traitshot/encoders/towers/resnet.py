"""CLIP's ResNets, with each batch norm folded into its convolution."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from traitshot.core.features import Features
from traitshot.encoders.towers.base import Tower, pool_stages
from traitshot.encoders.towers.layers import Convolution, Dense

EXPANSION = 4


class ResNetTower(Tower):
    def __init__(
        self,
        mean: Sequence[float],
        std: Sequence[float],
        depths: Sequence[int],
        width: int,
        heads: int,
        grid: int,
        dim: int,
    ) -> None:
        super().__init__(mean, std)
        half = width // 2
        first = [Convolution(3, half, 3, stride=2), Convolution(half, half, 3), Convolution(half, width, 3)]
        stages, inputs = [], width
        for number, depth in enumerate(depths):
            inner = width * 2**number
            rest = (Bottleneck(inner * EXPANSION, inner) for _ in range(depth - 1))
            stages.append(nn.Sequential(Bottleneck(inputs, inner, halves=number > 0), *rest))
            inputs = inner * EXPANSION
        self.stem = nn.Sequential(*first, nn.AvgPool2d(2), stages[0].pop(0))
        self.stages = nn.ModuleList(stages)
        self.pool = AttentionPool(inputs, heads, grid, dim)

    @property
    def trunk(self) -> nn.Module:
        """In bf16, the stem and the first block would cause nearly all the loss of precision."""
        return nn.ModuleList([self.stages, self.pool])

    def features(self, images: Tensor) -> Features:
        with torch.autocast(images.device.type, enabled=False):
            x = self.stem(images)
        maps = [x := stage(x) for stage in self.stages]
        embedding, patches = self.pool(x.flatten(2).mT)
        return {"embedding": embedding, "patches": patches, **pool_stages(maps)}


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, inner: int, *, halves: bool = False) -> None:
        super().__init__()
        outputs, self.halves = inner * EXPANSION, halves
        self.narrow, self.mix = Convolution(inputs, inner, 1), Convolution(inner, inner, 3)
        self.widen = Convolution(inner, outputs, 1)
        self.shortcut = Convolution(inputs, outputs, 1, relu=False) if inputs != outputs else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        """A block that keeps the shape may overwrite `x`."""
        x = x.to(self.narrow.weight.dtype)
        inner = self.mix(self.narrow(x))
        if self.halves:
            inner, x = F.avg_pool2d(inner, 2), F.avg_pool2d(x, 2)
        return self.widen(inner, self.shortcut(x))


class AttentionPool(nn.Module):
    """CLIP's attention pool, computed for the one query that is kept.

    Projecting that query into the tokens' space replaces projecting every key and value. A patch token is
    a position passed through the value and output projections, which fold into the one matrix `patch`.
    """

    def __init__(self, width: int, heads: int, grid: int, dim: int) -> None:
        super().__init__()
        self.heads = heads
        self.positions = nn.Parameter(torch.empty(1 + grid * grid, width))
        self.query, self.key, self.value = (Dense(width, width) for _ in range(3))
        self.output, self.patch = Dense(width, dim), Dense(width, dim)

    def forward(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        """(images, positions, width) -> the class token and the patch tokens."""
        tokens = (torch.cat([positions.mean(1, keepdim=True), positions], 1) + self.positions).to(positions.dtype)
        query = self.query(tokens[:, 0]).unflatten(1, (self.heads, -1))
        keys, values = (p.weight.unflatten(0, (self.heads, -1)) for p in (self.key, self.value))
        probes = torch.einsum("nhd,hdc->nhc", query * query.shape[-1] ** -0.5, keys)
        mixed = (probes @ tokens.mT).softmax(-1) @ tokens  # the keys' bias cancels in the softmax
        pooled = torch.einsum("nhc,hdc->nhd", mixed, values).flatten(1) + self.value.bias
        return self.output(pooled), self.patch(positions)
