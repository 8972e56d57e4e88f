"""A stand-in encoder that only scales the view, for a head that brings its own network."""

from torch import Tensor
from torch.nn import functional as F

from traitshot.core.features import Features
from traitshot.encoders.towers.base import Tower

PIXELS = "pixels"


class PixelTower(Tower):
    """The encoder named `pixels:SIZE`. It gives `pixels` as (images, size, size, 3), from 0 to 255."""

    def __init__(self, size: int) -> None:
        super().__init__((0, 0, 0), (1, 1, 1))
        self.size = size

    def forward(self, pixels: Tensor) -> Features:
        planes = F.interpolate(pixels.float().permute(0, 3, 1, 2), (self.size,) * 2, mode="bicubic", antialias=True)
        return {PIXELS: planes.permute(0, 2, 3, 1).clamp(0, 255)}
