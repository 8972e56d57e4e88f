"""A row an image: `path`, `label` and, optionally, `split`. Paths start at the table's folder."""

import posixpath
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from traitshot.core.errors import TraitshotError
from traitshot.data.images import sub_folders, visible_entries
from traitshot.data.layouts.entry import Entry, split_named
from traitshot.data.tables import SUFFIXES, WORKBOOKS, read_table

COLUMNS = {
    "path": (
        "file",
        "file name",
        "file path",
        "image",
        "image path",
        "image file",
        "image name",
        "img",
        "photo",
    ),
    "label": ("labels", "class", "class name", "category", "target"),
    "split": ("set", "subset", "partition"),
}


def entries(data: Path) -> list[Entry] | None:
    file = _table_in(data) if data.is_dir() else data
    if file is None or file.suffix.lower() not in (*SUFFIXES, *WORKBOOKS, ".txt"):
        return None
    table = read_table(file, COLUMNS, optional=["split"])
    table["label"] = [" ".join(label.split()) for label in table["label"]]
    _refuse_near_twins(file, table["label"].unique())
    if unknown := [word for word in table["split"].unique() if word and not split_named(word)]:
        raise TraitshotError(f"{file} has the split {unknown[0]!r}. Use 'train', 'val' or 'test'.")
    return [
        Entry(path and posixpath.normpath(path.replace("\\", "/")), label, split_named(split))
        for path, label, split in table.itertuples(index=False)
    ]


def _refuse_near_twins(file: Path, labels: Iterable[str]) -> None:
    """`Cat` beside `cat` is usually a slip of the hand, which would split a class in two."""
    first: dict[str, str] = {}
    for label in labels:
        if (twin := first.setdefault(unicodedata.normalize("NFKC", label).casefold(), label)) != label:
            raise TraitshotError(
                f"{file} has both {twin!r} and {label!r}. Spell them alike if they are one class, "
                "or make them differ by more than case."
            )


def _table_in(folder: Path) -> Path | None:
    """`labels.csv` or the like, in a folder whose sub-folders cannot be the classes."""
    names = {stem + suffix for stem in ("labels", "metadata") for suffix in SUFFIXES}
    tables = [file for file in visible_entries(folder) if file.name.lower() in names]
    return tables[0] if tables and len(sub_folders(folder)) < 2 else None
