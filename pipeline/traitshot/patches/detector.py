"""A fitted patch classifier: a map of log-odds over a photo, pooled to scores or cut into finds."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import torch
from pydantic import BaseModel, NonNegativeInt
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.products import dots
from traitshot.core.tensors import State
from traitshot.encoders.record import EncoderRecord
from traitshot.patches.scale import PATCHES_A_MARK, Scale
from traitshot.patches.tiles import Tiled, smoothed

BEST_PATCHES = 3
LEAST_CONFIDENCE = 0.3


class DetectorRecord(BaseModel):
    """It was `learned_from` so many `marks` on `marked` photos, from labels alone, or from good photos alone.

    `classes` has the model's class for each of its maps. Only the maps in `located` give finds. A map
    scores `against_rest` where photos have several labels. `small` says that the marks covered little of their photos.
    """

    learned_from: Literal["marks", "labels", "good"]
    encoder: EncoderRecord
    scale: Scale
    classes: list[NonNegativeInt]
    located: list[NonNegativeInt]
    against_rest: bool = False
    small: bool = False
    marks: int = 0
    marked: int = 0


class Find(NamedTuple):
    """A box in pixels of the upright photo, and the `number` of its class."""

    number: int
    confidence: float
    x0: int
    y0: int
    x1: int
    y1: int


@dataclass
class Detector:
    """`state` has a linear map's `weight` and `bias`, and with good photos alone the `memory` of their patches.

    A find is as likely as not at its map's entry in `centres`, and is at least as large as that in `sizes`.
    """

    record: DetectorRecord
    state: State

    def maps(self, features: Tensor) -> Tensor:
        """(tiles, across, across, dim) -> (tiles, across, across, maps) of log-odds over the background."""
        mapped = features @ self.state["weight"] + self.state["bias"]
        if self.record.learned_from != "good":
            return smoothed(mapped)
        nearest = [distances(tile, self.state["memory"].float()).amin(-1) for tile in _by_tile(mapped)]
        return (torch.cat(nearest)[..., None] - self.state["usual"]) / self.state["spread"]

    def scan(self, photo: Tiled, keep: bool = False) -> Tensor:
        """The whole photo's maps, as (rows, columns, maps)."""
        maps = torch.cat([self.maps(batch) for batch in photo.features(torch.arange(photo.tiles), keep)])
        return maps.flatten(0, 2)[photo.grid]

    def scores(self, maps: Tensor) -> Tensor:
        """(..., patches, maps) -> (..., maps): what each map says of the whole photo."""
        if self.record.learned_from == "labels":
            return soft_maximum(maps, -2)
        if self.record.against_rest:
            maps = F.pad(maps, (1, 0)).softmax(-1)[..., 1:].logit(1e-6)
        return maps.topk(BEST_PATCHES, -2).values.mean(-2)

    def finds(self, maps: Tensor, width: int, height: int) -> list[Find]:
        """A box for each connected area of likely patches, the likeliest first."""
        from scipy import ndimage

        located, finds = self.record.located, []
        own = (maps - self.state["centres"])[..., located]
        confidence, shares = own.logsumexp(-1).sigmoid().numpy(), F.pad(own, (1, 0)).softmax(-1)[..., 1:].numpy()
        areas, _ = ndimage.label(confidence >= LEAST_CONFIDENCE, np.ones((3, 3)))
        limits = np.array([width, height])
        for area, (ys, xs) in enumerate(ndimage.find_objects(areas), 1):
            inside = areas[ys, xs] == area
            best, weights = located[shares[ys, xs][inside].sum(0).argmax()], confidence[ys, xs] * inside
            start, extent = np.array([xs.start, ys.start]), np.array(inside.shape[::-1])
            size = float(self.state["sizes"][best]) or PATCHES_A_MARK
            middle = np.where(extent > size + 1, extent / 2, np.array(ndimage.center_of_mass(weights)[::-1]) + 0.5)
            corners = start + middle + np.outer([-0.5, 0.5], np.where(extent > size + 1, extent, size))
            box = (corners * limits / areas.shape[::-1]).round().clip(0, limits).astype(int)
            finds.append(Find(self.record.classes[best], float(weights.max()), *box.ravel().tolist()))
        return sorted(finds, key=lambda find: -find.confidence)


def soft_maximum(values: Tensor, dim: int) -> Tensor:
    """The logarithm of the mean odds."""
    peak = values.amax(dim, keepdim=True).detach()
    return (values - peak).exp().mean(dim).log() + peak.squeeze(dim)


def distances(patches: Tensor, memory: Tensor) -> Tensor:
    """(..., dim) and (remembered, dim) -> (..., remembered)."""
    products = dots(-2 * patches, memory).add_(memory.square().sum(1))
    return products.add_(patches.square().sum(-1, keepdim=True)).clamp_min_(0).sqrt_()


def _by_tile(tiles: Tensor) -> list[Tensor]:
    return [tiles] if torch.compiler.is_exporting() else list(tiles.split(1))
