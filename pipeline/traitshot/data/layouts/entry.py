"""What every layout produces, and the words that they share."""

import re
from pathlib import Path
from typing import NamedTuple

from traitshot.data.tables import plain

SPLIT_WORDS = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "dev": "val",
    "test": "test",
    "testing": "test",
}


class Entry(NamedTuple):
    """One image that a layout lists. `path` starts at the data root; `label` and `split` may be ""."""

    path: str
    label: str
    split: str


def root_of(data: Path) -> Path:
    """The folder that paths start from: `data` itself, or the folder that holds it if it is a file."""
    return data if data.is_dir() else data.parent


def split_named(word: str) -> str:
    """The split that a folder name or a cell stands for, or "" if it stands for none."""
    return SPLIT_WORDS.get(plain(word), "")


def split_mentioned(name: str) -> str:
    """The last split that is a word of a longer name, such as `seg_train` or `data/test-00000.parquet`."""
    return next(filter(None, map(split_named, reversed(re.split(r"[\W\d_]+", name)))), "")
