"""The patches that a classifier learns from: a bounded sample of each photo's, and those that its marks cover."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from traitshot.patches.tiles import Tiled, smoothed

MOST_TILES = 32  # of one photo
MOST_PATCHES_A_MARK = 16
PATCHES_FOR_WHITENING = 6000


class Sample(NamedTuple):
    """A patch's target is 0 for the background, or 1 more than its mark's map. A mark's `weights` sum to 1."""

    features: Tensor
    targets: Tensor
    weights: Tensor


def sample_of(photo: Tiled, marks: np.ndarray, count: int, seed: int, smooth: bool = True) -> Sample:
    """`count` patches that lie over a patch away from every mark, and those at the marks, of (map, x0, y0, x1, y1)."""
    grid, area, random = photo.grid, photo.tiler.across**2, torch.Generator().manual_seed(seed)
    cores = [grid[cells_at(box, grid.shape, photo.width, photo.height)].flatten() for box in marks[:, 1:]]
    cores = [core[torch.randperm(len(core), generator=random)[:MOST_PATCHES_A_MARK]] for core in cores]
    clear = torch.ones_like(grid, dtype=torch.bool)
    for box in marks[:, 1:]:
        clear[cells_at(box, grid.shape, photo.width, photo.height, share=1, margin=1)] = False
    marked = torch.cat([grid[0, :0], *cores])
    order = torch.rand(photo.tiles, generator=random) - torch.isin(torch.arange(photo.tiles), marked // area).float()
    tiles = order.argsort()[:MOST_TILES].sort().values
    background = grid[clear & torch.isin(grid // area, tiles)]
    background = background[torch.randperm(len(background), generator=random)[:count]]

    counts = torch.tensor([len(background), *map(len, cores)])
    targets = torch.tensor([0, *marks[:, 0] + 1]).long().repeat_interleave(counts)
    weights = torch.where(targets > 0, (1 / counts).repeat_interleave(counts), 1)
    patches = torch.cat([background, marked])
    patches, targets, weights = (own[torch.isin(patches // area, tiles)] for own in (patches, targets, weights))
    features = torch.cat([smoothed(batch) if smooth else batch for batch in photo.features(tiles, keep=True)])
    rows = torch.searchsorted(tiles, patches // area) * area + patches % area
    return Sample(features.flatten(0, 2)[rows].half(), targets, weights)


def cells_at(
    box: np.ndarray, shape: torch.Size, width: int, height: int, share: float = 0.5, margin: float = 0
) -> tuple[slice, slice]:
    """The rows and columns of the patches whose centres lie in the middle `share` of a box, or in a `margin` of it."""
    limits = np.array([shape[1], shape[0]])
    corners = box.reshape(2, 2) * limits / [width, height]
    reach = np.maximum(0.6, share * (corners[1] - corners[0]) / 2 + margin)
    starts, stops = (np.ceil(corners.mean(0) - 0.5 + way * reach).astype(int).clip(0, limits) for way in (-1, 1))
    return slice(starts[1], stops[1]), slice(starts[0], stops[0])


def whitening(features: Tensor, shrinkage: float, dim: int | None = None) -> tuple[Tensor, Tensor]:
    """The mean, and a map to `dim` components. The covariance gains `shrinkage` times its mean variance."""
    some = features[:: 1 + len(features) // PATCHES_FOR_WHITENING].float()
    variances, directions = torch.linalg.eigh(some.T.cov())
    scaled = directions / (variances.clamp_min(0) + shrinkage * variances.mean() + 1e-6).sqrt()
    return some.mean(0), scaled[:, -dim:] if dim else scaled
