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

    The paint is the median colour, which leaves a plain background as it is.
    """
    masks = F.interpolate(cells[:, None].float(), pixels.shape[:2])[:, 0, ..., None].bool()
    return pixels.flatten(0, 1).median(0).values.where(masks, pixels)


def falls(before: Tensor | float, after: Tensor) -> np.ndarray:
    """Each cell's mean fall over the `windows` that hide it, from a score under each window."""
    cells = windows()
    return (((before - after)[:, None, None] * cells).sum(0) / cells.sum(0)).numpy()
