"""Bringing samples of more than 8 bits, or floats, to 8 bits."""

import math
from collections.abc import Sequence

import numpy as np

Range = tuple[float, float]
"""The values of black and of white."""

SAMPLES_AT_ONCE = 2**22
PERCENTILES = (0.1, 99.9)  # a few dead or hot pixels decide nothing

# For each usual range: the least peak that is taken to be in it, and its white.
RANGES = tuple((2 ** (bits - 1), 2**bits - 1) for bits in (8, 10, 12, 14, 16, 32))
UNIT_RANGE = 0.5, 1
WIDENING = 257  # editors multiply 8-bit values by this to save them in 16 bits
LEAST_LEVELS = 5  # fewer could all be its multiples by chance


def to_eight_bits(samples: np.ndarray, black: float, white: float, no_data: float | None = None) -> np.ndarray:
    """Samples without data become black."""
    scaled = np.empty(samples.shape, np.uint8)
    rows = max(1, SAMPLES_AT_ONCE // samples[0].size)
    for top in range(0, len(samples), rows):
        strip = samples[top : top + rows]
        values = np.where(_has_data(strip, no_data), strip, np.float32(black)).clip(black, white)
        scaled[top : top + rows] = np.rint((values - black) * (255 / (white - black or 1)))
    return scaled


def to_eight_bits_stepwise(samples: np.ndarray) -> np.ndarray:
    """Decoder 1: scale from the smallest usual range that holds the values, or else stretch their own range."""
    whites = (255, 4095, 65535) if samples.dtype.kind in "iu" else (1, 255, 4095, 65535)
    values = np.nan_to_num(samples.astype(np.float32), copy=False, posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    usual = ((0.0, float(white)) for white in whites if -0.1 * high <= low and high <= 1.1 * white)
    black, white = next(usual, (low, high))
    values -= black
    values *= 255 / (white - black or 1)
    return np.rint(values, out=values).clip(0, 255, out=values).astype(np.uint8)


def joint_range(ranges: Sequence[Range]) -> Range:
    """One that holds them all. Unless it is signed it is a usual one, so that a further photo seldom changes it."""
    black, white = round(min(own[0] for own in ranges)), round(max(own[1] for own in ranges))
    return (black, white) if black else (0, usual_white(white))


def usual_white(peak: float) -> float:
    return next((white for _, white in RANGES if peak <= white), peak)


def range_of(samples: np.ndarray, no_data: float | None = None) -> Range:
    """The one that the values suggest. Both ends change smoothly with them, so similar photos get similar scales."""
    step = math.ceil(math.sqrt(samples.size / SAMPLES_AT_ONCE))
    some = samples[::step, ::step]
    values = some[_has_data(some, no_data)].astype(np.float64)
    if _is_widened(values):
        return 0, 255 * WIDENING
    low, peak = map(float, np.percentile(values, PERCENTILES, method="nearest")) if values.size else (0, 0)
    # Resampled floats dip a little below 0. Data that lie well below it are signed, and keep their own range.
    signed = float(np.interp(-low / (peak - low or 1), (0.05, 0.15), (0, 1)))
    return signed * low, signed * peak + (1 - signed) * _white_for(peak, samples.dtype)


def _is_widened(values: np.ndarray) -> bool:
    levels = values / WIDENING
    return bool((levels == np.rint(levels).clip(0, 255)).all()) and len(np.unique(levels)) >= LEAST_LEVELS


def _white_for(peak: float, dtype: np.dtype) -> float:
    """The white of the usual range that the peak lies in, or between two ranges a blend of theirs."""
    is_integer = dtype.kind in "iu"
    ranges = np.log2(RANGES if is_integer else (UNIT_RANGE, *RANGES))
    white = max(peak, 2 ** float(np.interp(math.log2(max(peak, 1)), ranges.ravel(), ranges[:, 1].repeat(2))))
    return min(white, np.iinfo(dtype).max) if is_integer else white


def _has_data(samples: np.ndarray, no_data: float | None) -> np.ndarray:
    return np.isfinite(samples) if no_data is None else np.isfinite(samples) & (samples != no_data)
