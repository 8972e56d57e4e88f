"""The index: every usable photo of a data set, and what became of each of its other files."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from traitshot.data.marks import boxes_of, placed


class Reading(NamedTuple):
    """How one data path was read. `ignored` has the files that play no part, by kind."""

    path: Path
    layout: str
    how: str
    ignored: dict[str, list[str]]
    start: Path
    notes: list[str]


@dataclass(frozen=True)
class Index:
    """Rows are sorted by label and path. `corrected` counts the labels that a later source changed.

    images: `path, label, split, digest, picture, group, given_group, pile`, and with `multi_label` also `labels`.
    skipped: `path, label, reason`.
    unlabelled: `path, split, group`.
    near_copies_in_test: `path`, and the training photo that it is a near-copy `of`.
    """

    images: pd.DataFrame
    skipped: pd.DataFrame
    unlabelled: pd.DataFrame
    near_copies_in_test: pd.DataFrame
    boxes: pd.DataFrame
    read: Callable[[str], bytes]
    corrected: int = 0
    readings: list[Reading] = field(default_factory=list)
    masks: dict[str, list[Path]] = field(default_factory=dict)

    @cached_property
    def marks(self) -> pd.DataFrame:
        """`path, label, x0, y0, x1, y1` in pixels of the upright photo: the `boxes`, and the areas in the `masks`."""
        photos = self.images[self.images["path"].isin(self.masks.keys() - set(self.boxes["path"]))]
        if "labels" in photos:  # a mask does not say which of several labels it shows
            photos = photos[photos["labels"].map(len) == 1]
        pairs = zip(photos["path"], photos["label"], strict=True)
        rows = [(path, label, box) for path, label in pairs for box in boxes_of(self.masks[path])]
        masked = placed(pd.DataFrame(rows, columns=["path", "label", "box"]), self.read)
        return pd.concat([self.boxes, masked]).sort_values("path", kind="stable", ignore_index=True)
