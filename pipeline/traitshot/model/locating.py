"""What a model's detector makes of new photos: their scores, and their finds."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import pandas as pd
import torch
from torch import Tensor

from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError, some
from traitshot.core.features import Features, plain_view
from traitshot.data.images import UnreadableImage, reason_for
from traitshot.data.marks import CORNERS
from traitshot.encoders.extraction import Reader
from traitshot.encoders.runtime import Runtime
from traitshot.methods.patch_head import PATCH_SCORES
from traitshot.model.model import Model
from traitshot.patches.detector import Find

COLUMNS = ["path", "label", "confidence", *CORNERS]
SIZE = ["width", "height"]
NO_DETECTOR = (
    "This model sees each photo whole, so it cannot locate anything. "
    "Fit it on a table with a box (x0, y0, x1, y1) or a point (x, y) for each detail."
)


class Scan(NamedTuple):
    """One photo's `scores`, `finds` and upright `size`, or else why it could not be read."""

    scores: Tensor
    finds: list[Find]
    size: tuple[int, int]
    error: str = ""


def scans(model: Model, paths: Sequence[str], read: Reader, runtime: Runtime, keep: bool = False) -> Iterator[Scan]:
    if (detector := model.detector) is None:
        raise TraitshotError(NO_DETECTOR)
    tiler = model.tiler(runtime)

    def scan(_: int, path: str, read: Reader) -> Scan:
        try:
            with tiler.tiled(read(path)) as photo:
                maps, size = detector.scan(photo, keep), (photo.width, photo.height)
        except (UnreadableImage, OSError) as error:
            return Scan(torch.zeros(len(detector.record.classes)), [], (0, 0), reason_for(error))
        return Scan(detector.scores(maps.flatten(0, 1)), detector.finds(maps, *size), size)

    return tiler.each(scan, paths, read)


def patch_scores(model: Model, paths: Sequence[str], read: Reader, runtime: Runtime, keep: bool = False) -> Features:
    """What the model's head reads of these photos beside the encoders' features, as (photos, ...), if anything."""
    return scores_of(scans(model, paths, read, runtime, keep)) if model.locates and paths else {}


def scores_of(found: Iterable[Scan]) -> Features:
    return {PATCH_SCORES: torch.stack([scan.scores for scan in found])}


def joined_with(batches: Iterable[Features], scores: Features) -> Iterator[Features]:
    """The batches' plain views, each with its own rows of `patch_scores`."""
    start = 0
    for batch in batches:
        rows = slice(start, start := start + len(batch["embedding"]))
        yield plain_view(batch) | {name: own[rows] for name, own in scores.items()}


def locate(model: Model, paths: Sequence[str], read: Reader, runtime: Runtime, keep: bool = False) -> pd.DataFrame:
    """A row for each find: `path, label, confidence, x0, y0, x1, y1`, and the upright photo's `width, height`."""
    found = list(scans(model, paths, read, runtime, keep))
    failed = [f"{path} ({scan.error})" for path, scan in zip(paths, found, strict=True) if scan.error]
    if failed and len(failed) == len(paths):
        raise TraitshotError(f"No photo could be read: {some(failed, 3)}.")
    if failed:
        logger.info(f"{len(failed)} of {len(paths)} images could not be read and have no finds: {some(failed, 3)}.")
    return finds_table(model, paths, found)


def finds_table(model: Model, paths: Sequence[str], found: Sequence[Scan]) -> pd.DataFrame:
    labels = [entry.label for entry in model.manifest.classes]
    rows = [
        (shown(path), labels[number], round(confidence, 4), *box, *scan.size)
        for path, scan in zip(paths, found, strict=True)
        for number, confidence, *box in scan.finds
    ]
    table = pd.DataFrame(rows, columns=[*COLUMNS, *SIZE])
    return table.astype({"path": str, "confidence": float} | dict.fromkeys([*CORNERS, *SIZE], int))


def shown(path: str) -> str:
    """A name that is not UTF-8 keeps its bytes as escapes."""
    return os.fsencode(path).decode(errors="backslashreplace")
