"""Pairs of photos that may be near-copies, each with a first guess at how one lies on the other.

A disc of a photo is described by the circular harmonics of its rings. Turning only shifts their phases and mirroring
only conjugates them, so the real products of two rings change with neither. Discs off the centre allow for a crop.
"""

from collections.abc import Iterator
from functools import cache
from itertools import product

import numpy as np
import pandas as pd

from traitshot.data.near_copies.detail import AXIS, detail, outside_corners
from traitshot.data.near_copies.signatures import SIDE

RINGS, ORDERS, ANGLES = 5, 8, 72
SHIFTS = {0.75: 0.11, 0.66: 0.1, 0.6: 0.19}  # by radius
DISCS = np.array(
    [[[r, 0, x], [0, r, y], [0, 0, 1]] for r, shift in SHIFTS.items() for x, y in product((0, -shift, shift), repeat=2)]
)
"""Maps from the unit disc into a photo. The first is the central disc, with which other photos' discs are compared."""
NEIGHBOURS, HITS_PER_DISC = 8, 3
LEAST_CORRELATION = 0.6
CELL, CELLS_PER_PHOTO = 600, 3
CHUNK = 2048


def candidates(signatures: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of (pairs, 2) rows, and (pairs, 3, 3) maps from the first photo to the second.

    Each pair comes twice, with and without a mirror.
    """
    chunks = _chunks(np.arange(len(signatures)))
    central = np.concatenate([_harmonics(signatures[rows], 1)[:, 0] for rows in chunks])
    search = _InvertedFile(np.concatenate([_invariants(central[rows]) for rows in chunks]))
    for rows in chunks:
        harmonics = _harmonics(signatures[rows], len(DISCS))
        own, disc, other = search.nearest(_invariants(harmonics), rows)
        correlations, turns = _best_turns(harmonics[own, disc], central[other])
        maps = DISCS[0] @ turns @ np.linalg.inv(DISCS)[disc, None]
        alike = correlations > LEAST_CORRELATION
        yield np.stack([rows[own], other], 1)[alike].repeat(2, 0), maps[alike].reshape(-1, 3, 3).astype(np.float32)


class _InvertedFile:
    """A query meets only the points in the cell of its nearest centre. Cells do not grow with the number of points."""

    def __init__(self, points: np.ndarray) -> None:
        self.points, self.centres = points, points[::CELL]
        usable = np.flatnonzero(points.any(1))  # a flat photo has no direction
        cells = [np.argsort(-points[rows] @ self.centres.T)[:, :CELLS_PER_PHOTO].copy() for rows in _chunks(usable)]
        joined = np.concatenate(cells)
        self.members = [usable[(joined == cell).any(1)] for cell in range(len(self.centres))]

    def nearest(self, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """For the (photos, discs, dim) of these rows, each photo's best other points, as (photo, disc, point)."""
        discs, flat = queries.shape[1], queries.reshape(-1, queries.shape[2])
        cells, hits = (flat @ self.centres.T).argmax(1), [(rows[:0], rows[:0], np.zeros(0))]
        for cell, members in enumerate(self.members):
            for asking in _chunks(np.flatnonzero(cells == cell)) if len(members) else ():
                scores = flat[asking] @ self.points[members].T
                scores[rows[asking // discs, None] == members] = 0
                for _ in range(HITS_PER_DISC):
                    best = np.arange(len(asking)), scores.argmax(1)
                    hits.append((asking, members[best[1]], scores[best]))
                    scores[best] = 0
        query, point, score = map(np.concatenate, zip(*hits, strict=True))
        table = pd.DataFrame({"photo": query // discs, "disc": query % discs, "point": point, "score": score})
        table = table[score > 0].sort_values(["photo", "score"], ascending=[True, False])
        best_hits = table.drop_duplicates(["photo", "point"]).groupby("photo").head(NEIGHBOURS)
        return best_hits[["photo", "disc", "point"]].to_numpy().T


def _harmonics(signatures: np.ndarray, discs: int) -> np.ndarray:
    """(photos, discs, ORDERS, RINGS), complex, of unit length for each disc."""
    grey = signatures.astype(np.float32)
    pattern = detail(grey, outside_corners(grey), 1.0, 5.0).reshape(len(grey), -1)
    found = (pattern @ _filters()[:, :discs].reshape(SIDE**2, -1).view(np.float32)).view(np.complex64)
    return _unit(found.reshape(len(grey), discs, -1)).reshape(len(grey), discs, ORDERS, RINGS)


@cache
def _filters() -> np.ndarray:
    """(pixels, discs, ORDERS, RINGS). A small ring is too short for the high orders."""
    order, ring = np.arange(ORDERS)[:, None, None], np.arange(RINGS)[:, None]
    filters = []
    for (radius, _, x), (_, _, y), _ in DISCS:
        place = (AXIS - x + 1j * (AXIS[:, None] - y)).ravel() / radius
        rings = np.exp(-2 * (abs(place) * RINGS - ring - 0.6) ** 2)
        waves = rings / np.sqrt(rings.sum(1, keepdims=True)) * np.exp(-1j * order * np.angle(place))
        filters.append(waves * (order <= 3 * ring + 2) * np.where(order, 1, 0.5))
    return np.ascontiguousarray(np.moveaxis(np.array(filters), -1, 0), np.complex64)


def _invariants(harmonics: np.ndarray) -> np.ndarray:
    """Unit vectors. Most of the rings' common power is taken out, since every photo has it."""
    first, second = np.triu_indices(RINGS, 1)
    waves = harmonics[..., 1:, :]
    waves = waves / np.sqrt(np.linalg.norm(waves, axis=-1, keepdims=True) + 1e-6)
    power, products = abs(waves) ** 2, 2**0.5 * (waves[..., first] * waves[..., second].conj()).real
    orders = np.concatenate([power - 0.7 * power.mean(-1, keepdims=True), products], -1)
    return _unit(np.concatenate([harmonics[..., 0, :].real, orders.reshape(*harmonics.shape[:-2], -1)], -1))


def _best_turns(own: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The discs' correlation at its best, and the best turn without and with a mirror, as (pairs, 2, 3, 3)."""
    angles = np.arange(ANGLES) * 2 * np.pi / ANGLES
    spectra = (np.stack([own.conj(), own], 1) * other[:, None]).sum(-1)
    correlations = (spectra @ np.exp(1j * np.arange(ORDERS)[:, None] * angles)).real
    best, mirror = angles[correlations.argmax(-1)], np.array([1, -1])
    cos, sin, zero = np.cos(best), np.sin(best), 0 * best
    turns = np.stack([cos, -sin * mirror, zero, sin, cos * mirror, zero, zero, zero, zero + 1], -1)
    return correlations.max((1, 2)), turns.reshape(-1, 2, 3, 3)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-6)


def _chunks(rows: np.ndarray) -> list[np.ndarray]:
    return np.split(rows, range(CHUNK, len(rows), CHUNK))
