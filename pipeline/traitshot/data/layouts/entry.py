"""What every layout produces."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from traitshot.data.archives import on_disk

NO_CLASS = "[]"
"""The label of a photo that is known to show none of the classes, which only `multi_label` allows."""
SHARES = (1, 1)


class Box(NamedTuple):
    """A mark. `frame` is the photo's width and height in the box's units, if its file says: `SHARES` or pixels."""

    x0: float
    y0: float
    x1: float
    y1: float
    frame: tuple[float, float] | None = None

    @classmethod
    def around(cls, xs: Sequence[float], ys: Sequence[float], frame: tuple[float, float] | None = None) -> "Box":
        return cls(min(xs), min(ys), max(xs), max(ys), frame)


class Entry(NamedTuple):
    """One label or mark of a photo. `path` starts at the data root, and all the other text may be "".

    `reason` says why the photo cannot be used, where that is known without opening it. `pile` is the data path
    that `suggest` chose it from.
    """

    path: str
    label: str = ""
    split: str = ""
    reason: str = ""
    group: str = ""
    pile: str = ""
    box: Box | None = None


class Listing(NamedTuple):
    """`layout` is a value of the setting, and `how` follows "Read DATA as" in a sentence.

    `empty_classes` has an entry for each class folder without a photo, whose `reason` says what it holds instead.
    """

    layout: str
    how: str
    entries: list[Entry]
    empty_classes: Sequence[Entry] = ()


def root_of(data: Path) -> Path:
    """The folder that paths start from: `data` itself, what a .zip unpacks to, or the folder that holds a file."""
    data = on_disk(data)
    return data if data.is_dir() else data.parent
