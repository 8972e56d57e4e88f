"""What every layout produces."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class Entry(NamedTuple):
    """One photo that a layout lists. `path` starts at the data root; `label` and `split` may be "".

    `reason` says why it cannot be used, where that is known without opening it.
    """

    path: str
    label: str
    split: str
    reason: str = ""
    group: str = ""


class Listing(NamedTuple):
    """`layout` is a value of the setting, and `how` follows "Read DATA as" in a sentence.

    `empty_classes` has an entry for each class folder without a photo, whose `reason` says what it holds instead.
    """

    layout: str
    how: str
    entries: list[Entry]
    empty_classes: Sequence[Entry] = ()


def root_of(data: Path) -> Path:
    """The folder that paths start from: `data` itself, or the folder that holds it if it is a file."""
    return data if data.is_dir() else data.parent
