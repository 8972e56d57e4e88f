"""A space in which a pool's photos fall into clusters. It is learned from the pool alone, without labels."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.features import Features
from traitshot.core.products import dots
from traitshot.core.tensors import State
from traitshot.encoders.inputs import origin_of
from traitshot.methods.layers import embedded, standardisers

SAMPLE = 2500
"""How many photos the axes are learned from, and among how many a photo's neighbours are sought."""

LAYER_WEIGHTS = {"embedding": 1.8, "texture": 0.6, "unusual": 0.25}  # any other layer has 1
EXTRA_WEIGHT = 1.3
NEIGHBOURS = 5
SHRINKAGE = 0.3
CLOSEST = 3


class Space:
    """The pool's principal components, and among the first half of them the axes along which neighbours agree.

    Time and memory grow linearly with the pool. `points` (photos, dim) has the pool in the components.
    """

    def __init__(self, pool: Features, dim: int = 256) -> None:
        count = len(pool["embedding"])
        self.blocks = torch.randperm(count, generator=torch.Generator().manual_seed(0)).tensor_split(
            -(-count // SAMPLE)
        )
        sample = {name: value[self.blocks[0]] for name, value in pool.items()}
        self.state = scaling_of(sample)
        self.sample = self._embed(sample)
        gram = dots(self.sample, self.sample)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            vectors, variances, _ = torch.svd_lowrank(gram, min(dim, len(gram)))
        variances = variances.clamp_min(1e-4)
        self.components = (vectors * variances.rsqrt()).T @ self.sample
        self.spacing = _log_distance(gram.fill_diagonal_(-1)).median()
        self.points = self.project(pool)
        self.axes = _agreeing_axes(self.points[self.blocks[0], : dim // 2], variances[: dim // 2])

    def project(self, features: Features) -> Tensor:
        return torch.cat([dots(part, self.components) for part in self._embed_in_parts(features)])

    def directions(self, points: Tensor) -> Tensor:
        """Unit vectors whose cosines say which photos belong together."""
        return F.normalize(points[:, : len(self.axes)] @ self.axes, dim=-1)

    def graph(self) -> Tensor:
        """A sparse matrix that averages over each pool photo's neighbours. A mutual neighbour counts most."""
        directions, count = self.directions(self.points), len(self.points)
        nearest = torch.empty(count, min(NEIGHBOURS, count), dtype=torch.long)
        for rows in self.blocks:
            nearest[rows] = rows[_neighbours(directions[rows])]
        own = torch.arange(count)[:, None].expand_as(nearest)
        weights = (1 + 2 * (nearest[nearest] == own[..., None]).any(-1)).flatten().repeat(2).float()
        pairs = torch.stack([own.flatten(), nearest.flatten()])
        pairs = torch.cat([pairs, pairs.flip(0)], 1)
        weights = weights / pairs[0].bincount(weights)[pairs[0]]
        return torch.sparse_coo_tensor(pairs, weights, (count, count), check_invariants=True).coalesce()

    def typicality(self, features: Features) -> Tensor:
        """The logarithm of the pool's usual spacing over each photo's distance from it. 0 is typical."""
        return self.spacing - torch.cat(
            [_log_distance(dots(own, self.sample)) for own in self._embed_in_parts(features)]
        )

    def _embed(self, features: Features) -> Tensor:
        return embedded(features, self.state)

    def _embed_in_parts(self, features: Features) -> Iterator[Tensor]:
        return map(self._embed, parts_of(features))


def parts_of(features: Features, rows: int = 512) -> Iterator[Features]:
    """A few rows at a time, and one empty part if there are none."""
    for start in range(0, max(1, len(features["embedding"])), rows):
        yield {name: value[start : start + rows] for name, value in features.items()}


def scaling_of(sample: Features) -> State:
    layers = sorted(sample)
    shares = torch.tensor(
        [LAYER_WEIGHTS.get(kind, 1) * EXTRA_WEIGHT ** bool(encoder) for encoder, kind in map(origin_of, layers)]
    )
    return standardisers(sample, torch.ones(len(sample["embedding"]))) | {"shares": shares / shares.sum()}


def _log_distance(cosines: Tensor) -> Tensor:
    """Of each row from its closest columns."""
    return (1 - cosines.topk(min(CLOSEST, cosines.shape[1])).values.mean(1)).clamp_min(1e-3).log()


def _neighbours(directions: Tensor) -> Tensor:
    return dots(directions, directions).fill_diagonal_(-2).topk(min(NEIGHBOURS, len(directions))).indices


def _agreeing_axes(points: Tensor, variances: Tensor) -> Tensor:
    """Whitens the differences between neighbours, which stand in for the spread within a class."""
    differences = (points[:, None] - points[_neighbours(F.normalize(points * variances**-0.25, dim=-1))]).flatten(0, 1)
    spreads, axes = torch.linalg.eigh(differences.T @ differences)
    return axes * (spreads + SHRINKAGE * spreads.mean()).clamp_min(1e-12).rsqrt()
