"""The manifest: an index as a plain table, which users can edit and every command reads."""

import json
import os
from pathlib import Path

import pandas as pd

from traitshot.data.index import Index
from traitshot.data.layouts.entry import NO_CLASS
from traitshot.data.layouts.table.cells import answers_of
from traitshot.data.marks import CORNERS
from traitshot.data.tables import write_table

COLUMNS = ["path", "label", "split", "group"]


def write_manifest(index: Index, file: Path) -> None:
    """A row for each label or mark of each usable photo, and one for each unlabelled photo."""
    images, is_multi = index.images, "labels" in index.images
    found = images["group"].str[:8].where(images.duplicated("group", keep=False), "")  # the near-copies
    images = images.assign(group=images["given_group"].mask(images["given_group"] == "", found))
    if is_multi:
        images = images.assign(label=images["labels"].map(lambda own: own or (NO_CLASS,))).explode("label")
    rows = pd.concat([images.merge(index.marks, "left", ["path", "label"]), index.unlabelled], ignore_index=True)
    rows = rows.fillna(dict.fromkeys(["label", "group", "pile"], ""))
    columns = COLUMNS + ["pile"] * bool((rows["pile"] != "").any()) + CORNERS * (not index.marks.empty)
    # A label that would be read as several, or as a placeholder, is written as a list of one.
    read_as = answers_of(set(rows["label"]) - {""}, is_multi)
    lists = {own: json.dumps([own], ensure_ascii=False) for own, read in read_as.items() if read != [(own, None)]}
    folder, start = file.parent.resolve(), index.readings[0].start  # several sources' paths are absolute already
    paths = [_from(folder, start / path) for path in rows["path"]]
    write_table(rows.assign(path=paths, label=rows["label"].replace(lists))[columns], file)


def _from(folder: Path, photo: Path) -> str:
    whole = photo.parent.resolve() / photo.name
    return Path(os.path.relpath(whole, folder) if whole.anchor == folder.anchor else whole).as_posix()
