"""A row an image: `path`, `label` and, optionally, `split`. Paths start at the table's folder."""

import posixpath
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from traitshot.core.errors import TraitshotError
from traitshot.data.images import sub_folders, visible_entries, walk_images
from traitshot.data.layouts.entry import Entry, split_named
from traitshot.data.tables import SUFFIXES, WORKBOOKS, composed, read_table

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
    if data.is_dir():
        return _table_in(data)
    return _entries_of(data) if data.suffix.lower() in (*SUFFIXES, *WORKBOOKS, ".txt") else None


def _entries_of(file: Path) -> list[Entry]:
    table = read_table(file, COLUMNS, optional=["split"])
    table["label"] = [" ".join(composed(label).split()) for label in table["label"]]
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


def _table_in(folder: Path) -> list[Entry] | None:
    """The entries of `labels.csv` or the like, unless the sub-folders are the classes."""
    names = {stem + suffix for stem in ("labels", "metadata") for suffix in SUFFIXES}
    file = next((file for file in visible_entries(folder) if file.name.lower() in names), None)
    if file is None:
        return None
    if sum(any(walk_images(inner)) for inner in sub_folders(folder)) < 2:
        return _entries_of(file)
    try:
        listed = _entries_of(file)
    except TraitshotError:  # some other table, such as the classes' names
        return None
    if all(entry.label in composed(entry.path).split("/")[:2] for entry in listed):
        return None
    raise TraitshotError(
        f"{file} and the sub-folders beside it give different labels. Give the table as the data, or move it away."
    )
