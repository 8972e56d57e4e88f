"""A stand-in encoder that only scales the view, for a head that brings its own network."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor
from torch.nn import functional as F

from traitshot.core.features import Features

PIXELS = "pixels"


class PixelTower(NamedTuple):
    """The encoder named `pixels:SIZE`. It gives `pixels` as (images, size, size, 3), from 0 to 255."""

    size: int

    def __call__(self, pixels: Tensor, also: Sequence[str] = ()) -> Features:
        planes = F.interpolate(pixels.float().permute(0, 3, 1, 2), (self.size,) * 2, mode="bicubic", antialias=True)
        return {PIXELS: planes.permute(0, 2, 3, 1).clamp(0, 255)}
