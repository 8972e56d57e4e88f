"""Where in a photo a score comes from, found by hiding one part at a time."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

GRID = 7
WINDOW = 2  # hiding a single cell changes too little to measure


def windows(every: int = 1) -> Tensor:
    """Squares of neighbouring cells, as (windows, grid, grid): those on `every` so many diagonals, and the corners.

    On every second one, no two inner cells lie in the same windows yet, but a small thing's peak can move by a cell.
    """
    starts = torch.arange(GRID - WINDOW + 1)
    offsets, outermost = torch.arange(GRID) - starts[:, None], starts % (GRID - WINDOW) == 0
    spans = (offsets >= 0) & (offsets < WINDOW)
    chosen = ((starts[:, None] + starts) % every == 0) | (outermost[:, None] & outermost)
    return (spans[:, None, :, None] & spans[None, :, None, :])[chosen]


def hide(pixels: Tensor, cells: Tensor) -> Tensor:
    """Copies of (size, size, 3) `pixels`, with the (copies, grid, grid) `cells` painted over.

    The paint is the median colour, which leaves a plain background as it is. Its edges are soft, because an encoder
    would take a sharp square for a part of the photo.
    """
    masks = F.interpolate(cells[:, None].float(), pixels.shape[:2], mode="bilinear")[:, 0, ..., None]
    return pixels.float().lerp(pixels.flatten(0, 1).median(0).values.float(), masks).round().byte()


def falls(after: Tensor, cells: Tensor) -> np.ndarray:
    """How much lower a score is under those of the windows `cells` that hide each cell than under the usual one.

    A cell at the edge lies in fewer windows, so less is known of it, and its figure is drawn towards zero.
    """
    counts = cells.sum(0)
    return (((after.median() - after)[:, None, None] * cells).sum(0) / counts.clamp_min(counts.median())).numpy()
