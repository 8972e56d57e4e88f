"""Laying one signature on another, to see whether their detail is the same.

Only the inscribed discs are compared, since turning and cropping change the rest. The limits were set by looking at
what they join among the training photos of the sets in docs/results.md.
"""

import numpy as np

from traitshot.data.near_copies.candidates import candidates
from traitshot.data.near_copies.detail import AXIS, RADII, blur, detail, outside_corners
from traitshot.data.near_copies.signatures import SIDE

LEVELS = ((3, (1.8, 6.0), 7, 0.75), (2, (1.0, 3.0), 5, 0.7))
"""From coarse to fine: the pixels between samples, the band of detail, the steps, and the correlation to go on with."""
JUDGED_BAND = (1.1, 2.2)
MOST_DIFFERENCE, LOOK_ALIKE = 0.12, 0.3  # 1 - correlation
ENOUGH_FEATURES = 24
MOST_LOCAL_DIFFERENCE = 1.0  # a squared difference, where detail has a variance of 1
STILL, LEAST_STILL = 0.01, 0.6  # a place's error beside its energy, and the share of the energy in such places
CAMERA_SHAKE = 0.12
MOST_ZOOM = 1.6
BATCH = 512
GRID = np.stack([np.tile(AXIS, SIDE), AXIS.repeat(SIDE), np.ones(SIDE**2, np.float32)])
MATCH = np.dtype(
    [("pair", np.int64, 2), ("difference", np.float32), ("same_scene", bool), ("everywhere", bool), ("mostly", bool)]
)


def matches(signatures: np.ndarray) -> np.ndarray:
    """The pairs of rows that look alike, and how much they differ.

    Those of the `same_scene` may agree `everywhere`, or `mostly`: but for what moved before a still camera.
    """
    found = [np.zeros(0, MATCH)]
    for pairs, maps in candidates(signatures):
        for start in range(0, len(pairs), BATCH):
            batch = slice(start, start + BATCH)
            found.append(_judged(signatures, *_aligned(signatures, pairs[batch], maps[batch])))
    return np.concatenate(found)


def _aligned(signatures: np.ndarray, pairs: np.ndarray, maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs that can be aligned, and their improved maps."""
    for spacing, band, steps, least in LEVELS:
        rows, places = np.unique(pairs, return_inverse=True)
        grey = signatures[rows].astype(np.float32)
        images = detail(grey, outside_corners(grey), *band)
        maps, correlations = _lucas_kanade(images, places.reshape(-1, 2), maps, spacing, steps)
        pairs, maps = pairs[correlations > least], maps[correlations > least]
    return pairs, maps


def _lucas_kanade(
    images: np.ndarray, pairs: np.ndarray, maps: np.ndarray, spacing: int, steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """Inverse compositional alignment of affine maps (Baker and Matthews 2004). Masked pixels are 0."""
    pixels = np.arange(SIDE**2).reshape(SIDE, SIDE)[1::spacing, 1::spacing].ravel()
    pixels = pixels[RADII.ravel()[pixels] < 0.95]
    flat, at, grid = images.ravel(), pairs[:, :1] * SIDE**2 + pixels, GRID[:, pixels]
    template = flat[at]
    slopes = np.stack([flat[at + step] - flat[at - step] for step in (1, SIDE)], 1) * (SIDE / 4)
    jacobian = ((slopes * (template != 0)[:, None])[:, :, None] * grid).reshape(len(pairs), 6, len(pixels))
    hessian = jacobian @ jacobian.mT
    damping = (0.002 * np.linalg.trace(hessian) + 1e-3)[:, None, None] * np.eye(6, dtype=np.float32)
    solver = 1.3 * np.linalg.inv(hessian + damping) @ jacobian  # sampled slopes fall short, and so would plain steps
    for _ in range(steps):
        warped = _sampled(images, pairs[:, 1], places := maps[:, :2] @ grid)
        shared = (template != 0) & (warped != 0) & ((places**2).sum(1) < 1)
        maps = maps - maps[:, :, :2] @ (solver @ ((warped - template) * shared)[..., None]).reshape(-1, 2, 3)
    return maps, _correlation(template * shared, warped * shared, 1)


def _judged(signatures: np.ndarray, pairs: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """Plain pictures, such as stripes or one outline, agree by chance. So the fewer features, the less may differ."""
    own, other = signatures[pairs.T].astype(np.float32)
    places, rows = maps[:, :2] @ GRID, np.arange(len(pairs))
    lands = (_sampled(outside_corners(other), rows, places) > 0.99) & ((places**2).sum(1) < 0.94)
    mask = outside_corners(own) * (RADII < 0.97) * lands.reshape(own.shape)
    first = detail(blur(own, 0.45), mask, *JUDGED_BAND)  # sampling blurs the other as much
    second = detail(_sampled(other, rows, places).reshape(own.shape), mask, *JUDGED_BAND)
    difference, both = 1 - _correlation(first, second, (1, 2)), first + second
    energy, errors = blur(both**2, 2.0), blur((first - second) ** 2, 1.5)
    features = _spread(abs(np.fft.rfft2(both)) ** 2) * _spread(energy) / SIDE**2
    most, least = np.linalg.svd(maps[:, :2, :2], compute_uv=False).T
    limit = MOST_DIFFERENCE * np.minimum(1, (features / ENOUGH_FEATURES) ** 1.5 * (least / most) ** 2)
    found = np.zeros(len(pairs), MATCH)
    found["pair"], found["difference"] = pairs, difference
    found["everywhere"] = (difference < limit) & (errors.max((1, 2)) < MOST_LOCAL_DIFFERENCE)
    still = (energy * (errors < STILL * energy)).sum((1, 2)) > LEAST_STILL * energy.sum((1, 2))
    found["mostly"] = still & (limit > MOST_DIFFERENCE / 2) & (abs(maps - np.eye(3)).max((1, 2)) < CAMERA_SHAKE)
    found["same_scene"] = (difference < limit) | found["mostly"]
    return found[((difference < LOOK_ALIKE) | found["mostly"]) & (most < MOST_ZOOM) & (least > 1 / MOST_ZOOM)]


def _sampled(images: np.ndarray, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Bilinear samples of each row's image at (rows, 2, points)."""
    at = np.clip((places + 1) * (SIDE / 2) - 0.5, 0, SIDE - 1.001)
    whole = np.floor(at)
    x, y = (at - whole).swapaxes(0, 1)
    corner = (whole[:, 1] * SIDE + whole[:, 0]).astype(np.intp) + rows[:, None] * SIDE**2
    a, b, c, d = (images.ravel()[step:].take(corner) for step in (0, 1, SIDE, SIDE + 1))
    top = a + x * (b - a)
    return top + y * (c + x * (d - c) - top)


def _correlation(a: np.ndarray, b: np.ndarray, axes: int | tuple[int, int]) -> np.ndarray:
    return (a * b).sum(axes) / np.sqrt((a * a).sum(axes) * (b * b).sum(axes) + 1e-6)


def _spread(energy: np.ndarray) -> np.ndarray:
    """The participation ratio: over how many places, or frequencies, the energy is spread."""
    return energy.sum((1, 2)) ** 2 / ((energy**2).sum((1, 2)) + 1e-6)
