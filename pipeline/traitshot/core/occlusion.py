"""Where in a photo a score comes from, found by hiding one part at a time."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

GRID = 7
WINDOW = 2  # hiding a single cell changes too little to measure


def windows() -> Tensor:
    """Every square of neighbouring cells, as (windows, grid, grid)."""
    offsets = torch.arange(GRID) - torch.arange(GRID - WINDOW + 1)[:, None]
    spans = (offsets >= 0) & (offsets < WINDOW)
    return (spans[:, None, :, None] & spans[None, :, None, :]).flatten(0, 1)


def hide(pixels: Tensor, cells: Tensor) -> Tensor:
    """Copies of (size, size, 3) `pixels`, with the (copies, grid, grid) `cells` painted over.

    The paint is the median colour, which leaves a plain background as it is. Its edges are soft, because an encoder
    would take a sharp square for a part of the photo.
    """
    masks = F.interpolate(cells[:, None].float(), pixels.shape[:2], mode="bilinear")[:, 0, ..., None]
    return pixels.float().lerp(pixels.flatten(0, 1).median(0).values.float(), masks).round().byte()


def falls(after: Tensor) -> np.ndarray:
    """How much lower a score is under the `windows` that hide each cell than under the usual window.

    A cell at the edge lies in fewer windows, so less is known of it, and its figure is drawn towards zero.
    """
    return (((after.median() - after)[:, None, None] * windows()).sum(0) / WINDOW**2).numpy()
