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
REACH = 2  # patches around a peak that its strength alone may light up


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
        return (_nearest(mapped, self.state["memory"].float()) - self.state["usual"]) / self.state["spread"]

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
        """A box for each connected area of patches that are likelier than not, the likeliest first."""
        from scipy import ndimage

        located, finds = self.record.located, []
        own = (maps - self.state["centres"])[..., located]
        anything, shares = own.logsumexp(-1), F.pad(own, (1, 0)).softmax(-1)[..., 1:].numpy()
        confidence, limits = anything.sigmoid().numpy(), np.array([width, height])
        peaks = F.max_pool2d(anything[None], 2 * REACH + 1, 1, REACH)[0]
        areas, _ = ndimage.label((anything >= (peaks / 2 - 0.5).clamp_min(0)).numpy(), np.ones((3, 3)))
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


def _nearest(tiles: Tensor, memory: Tensor) -> Tensor:
    """Each patch's distance from the nearest of (remembered, dim). A tile at a time keeps the products small."""
    halves, parts = memory.square().sum(1) / 2, [tiles] if torch.compiler.is_exporting() else tiles.split(1)
    best = torch.cat([dots(own, memory).sub_(halves).amax(-1, keepdim=True) for own in parts])
    return (tiles.square().sum(-1, keepdim=True) - 2 * best).clamp_min(0).sqrt()
