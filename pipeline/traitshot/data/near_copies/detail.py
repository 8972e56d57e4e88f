"""The detail of signatures at one scale. Every array here is (photos, SIDE, SIDE), in float32."""

from functools import cache

import numpy as np

from traitshot.data.near_copies.signatures import SIDE

AXIS = ((np.arange(SIDE) + 0.5) * 2 / SIDE - 1).astype(np.float32)
"""The pixels' centres, where a photo's sides run from -1 to 1."""
RADII = np.hypot(AXIS, AXIS[:, None])
NOISE, BLACK = 1.0, 12  # grey levels
MOST_CORNERS = 0.25  # of a picture; more black than this is a backdrop


def detail(grey: np.ndarray, mask: np.ndarray, fine: float, coarse: float) -> np.ndarray:
    """A difference of Gaussians within the mask, at an even contrast, so that neither exposure nor one edge decides."""

    def local_mean(values: np.ndarray, sigma: float) -> np.ndarray:
        return blur(values * mask, sigma) / (blur(mask, sigma) + 1e-5)

    band = (local_mean(grey, fine) - local_mean(grey, coarse)) * mask
    return band / np.sqrt(local_mean(band**2, 2 * coarse) + NOISE**2)


def outside_corners(grey: np.ndarray) -> np.ndarray:
    """A mask that is 0 in and beside the black corners that turning a photo leaves."""
    black = (grey < BLACK) & (RADII > 0.6)
    corners = np.zeros_like(black)
    for axes in ((), (1,), (2,), (1, 2)):
        corners |= np.flip(np.logical_and.accumulate(np.logical_and.accumulate(np.flip(black, axes), 1), 2), axes)
    corners[corners.mean((1, 2)) > MOST_CORNERS] = False
    return (blur(corners.astype(np.float32), 1.0) < 0.03).astype(np.float32)


def blur(images: np.ndarray, sigma: float) -> np.ndarray:
    return _gaussian(sigma) @ images @ _gaussian(sigma).T


@cache
def _gaussian(sigma: float) -> np.ndarray:
    weights = np.exp(-0.5 * ((np.arange(SIDE) - np.arange(SIDE)[:, None]) / sigma) ** 2)
    return (weights * (weights > 1e-4) / weights.sum(1, keepdims=True)).astype(np.float32)
