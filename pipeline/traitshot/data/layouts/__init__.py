"""The ways in which labelled photos are laid out. A new layout is one function and one entry in `LAYOUTS`.

A layout gives None if the data is not laid out that way. If it is, but has a fault, the layout raises the cause:
the next one is never tried in its place.
"""

import posixpath
import re
from collections.abc import Callable

from traitshot.core.errors import TraitshotError, some
from traitshot.data.archives import on_disk
from traitshot.data.images import is_image_name
from traitshot.data.layouts import coop, folders, hugging_face, published, table
from traitshot.data.layouts.entry import Entry, Listing
from traitshot.data.layouts.patterns import Pattern, fitting
from traitshot.data.layouts.source import EXCLUDED, SIDE_FILES, Source
from traitshot.data.layouts.tree import Folder
from traitshot.data.names import HELD_OUT, is_about_splits, split_named

# The most particular first: any folder at all passes for a folder per class.
LAYOUTS: dict[str, Callable[[Source], Listing | None]] = {
    "coop": coop.read,
    "aircraft": published.read_aircraft,
    "cub": published.read_cub,
    "isic": published.read_isic,
    "chestx": published.read_chest,
    "parquet": hugging_face.read,
    "table": table.read,
    "imagenet": published.read_imagenet,
    "folders": folders.read,
    "splits": folders.read,
}
BY_PATTERN = ("folders", "splits", "table")  # these account for every photo, and apply a pattern of labels themselves


def list_photos(source: Source) -> Listing:
    """The photos of the source, in its layout or the first that recognises it."""
    data = source.path
    if source.layout not in ("auto", *LAYOUTS):
        raise TraitshotError(f"There is no layout {source.layout!r}. Use 'auto' or one of {some(LAYOUTS, 20)}.")
    if not on_disk(data).exists():
        raise TraitshotError(f"The data path {data} does not exist. Give a folder of images or a table of them.")
    if data.is_file() and is_image_name(data.name):
        return Listing("auto", "one photo", [Entry(data.name, "", "")])
    if given := source.options.pattern:
        source.pattern = fitting(given, source.photos) if source.is_folder else given
    for layout in LAYOUTS if source.layout == "auto" else [source.layout]:
        if (listing := LAYOUTS[layout](source)) is not None:
            if source.layout == "auto" and source.is_folder and not any(entry.split for entry in listing.entries):
                _refuse_unread_splits(source)
            return _without_excluded(_with_pattern(listing, source), source)
    if source.layout != "auto":
        raise TraitshotError(f"{data} does not have the layout {source.layout!r}. Use the layout 'auto'.")
    raise TraitshotError(
        f"{data} is not a data set. Give a folder with a sub-folder for each class, "
        "a table of path and label (CSV, TSV, .xlsx, Parquet or JSON), or a CoOp split file."
    )


def _with_pattern(listing: Listing, source: Source) -> Listing:
    """The user's pattern also applies to the paths in a list, and one without a label adds to any reading."""
    paths = [entry.path for entry in listing.entries] if source.pattern else []
    if not (paths and (text := fitting(source.pattern, paths))):
        return listing
    source.options_used.add("pattern")
    if "{label}" in text and source.is_folder and source.needs_labels and listing.layout in BY_PATTERN:
        return listing
    entries = Pattern(text, Folder.of(paths)).applied(listing.entries, source.known_labels)
    return listing._replace(how=f"{listing.how}, and the pattern {text!r}", entries=entries)


def _refuse_unread_splits(source: Source) -> None:
    """`splits.json`, or `test_list.mat` beside `train_list.mat`, holds out photos that would be learned from."""
    stems = {file: file.stem.lower() for file in source.files_named("*") if file.suffix.lower() in SIDE_FILES}
    lists = {split_named(re.sub("list|ids|idx|indices", "", stem)): file for file, stem in stems.items()}
    files = [file for file, stem in stems.items() if is_about_splits(stem)]
    files += [lists[split] for split in HELD_OUT if split in lists and "train" in lists]
    if files:
        raise TraitshotError(
            f"{files[0]} seems to say which photos are for testing, in a form that cannot be read. "
            "Give a table with the columns 'path', 'label' and 'split', or exclude the file to learn from every photo."
        )


def _without_excluded(listing: Listing, source: Source) -> Listing:
    """Published lists name their photos themselves. Note, too, which of the folder's files no layout has read."""
    entries = [entry for entry in listing.entries if not source.excludes(entry.path)]
    if not source.is_folder:
        source.ignore(EXCLUDED, (entry.path for entry in listing.entries if source.excludes(entry.path)))
        return listing._replace(entries=entries)
    listed = {entry.path for entry in entries}
    if listing.layout not in BY_PATTERN:
        source.ignore("photos that are not listed", (path for path in source.contents.images if path not in listed))
    noted = listed.union(source.used, *source.ignored.values())
    for path in source.contents.others:
        if path not in noted:
            source.ignore(f"{posixpath.splitext(path)[1].lower() or 'extensionless'} files", [path])
    return listing._replace(entries=entries)
