"""The ways in which labelled images are laid out. A new layout is one module and one entry in `LAYOUTS`.

A layout is a function from the `data` path to its entries, or to None if the data is not laid out that way.
"""

from collections.abc import Callable
from pathlib import Path

from traitshot.core.errors import TraitshotError
from traitshot.data.layouts import (
    aircraft,
    class_folders,
    coop,
    hugging_face,
    imagenet,
    medical,
    split_folders,
    split_tables,
    table,
)
from traitshot.data.layouts.entry import Entry

# The most particular first: any folder at all passes for a folder a class.
LAYOUTS: tuple[Callable[[Path], list[Entry] | None], ...] = (
    coop.entries,
    aircraft.entries,
    medical.isic_entries,
    medical.chest_entries,
    split_tables.entries,
    hugging_face.entries,
    table.entries,
    imagenet.entries,
    split_folders.entries,
    class_folders.entries,
)


def list_entries(data: Path) -> list[Entry]:
    """The images of the first layout that recognises `data`. None of them is opened."""
    if not data.exists():
        raise TraitshotError(f"The data path {data} does not exist. Give a folder of images or a table of them.")
    for layout in LAYOUTS:
        if (found := layout(data)) is not None:
            return found
    raise TraitshotError(
        f"{data} is not a data set. Give a folder with a sub-folder for each class, "
        "a CSV, TSV or Parquet table of path and label, or a CoOp split file."
    )
