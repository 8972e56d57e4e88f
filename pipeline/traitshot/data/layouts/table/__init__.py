"""Side files: a table or an export given as the data, or all those of a folder that list its photos."""

import posixpath
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from traitshot.core.errors import TraitshotError, some
from traitshot.data.layouts.entry import Entry, Listing
from traitshot.data.layouts.source import EXCLUDED, Source
from traitshot.data.layouts.table import exports
from traitshot.data.layouts.table.boxes import boxes_in, unread_marks
from traitshot.data.layouts.table.cells import unreadable_labels
from traitshot.data.layouts.table.columns import COLUMNS, PhotoTable
from traitshot.data.layouts.table.finding import TABLES, find_lists
from traitshot.data.layouts.table.label_studio import ANNOTATOR
from traitshot.data.layouts.table.labels import Labels, groups_of, labels_of
from traitshot.data.layouts.table.locating import locate
from traitshot.data.layouts.table.unlisted import with_unlisted
from traitshot.data.layouts.tree import splits_in_paths
from traitshot.data.names import HELD_OUT, refuse_near_twins, split_mentioned

__all__ = ["COLUMNS", "read"]

TOTALS = ("total", "totals", "grand total", "sum")  # the last row of a spreadsheet
SLIPS = 0.01  # the share of a table's photos that may have rows with two labels by mistake


class Listed(NamedTuple):
    """One file's entries. `origin` says where their labels come from, or is ""."""

    entries: list[Entry]
    by_name: bool
    origin: str


def read(source: Source) -> Listing | None:
    listed, tables = _sidecars(source), []
    for file in find_lists(source):
        if (found := exports.read_export(file)) is not None:
            listed[file] = _located(_exported(found, file, source), file, source, "its annotations")
        elif file.suffix.lower() in TABLES:
            tables.append(PhotoTable.read(file, source))
        else:
            raise unreadable_labels(file)
    tables.sort(key=lambda own: (own.label_place is None, split_mentioned(own.file.stem) in HELD_OUT, -len(own.body)))
    for table in tables:
        labels = labels_of(table, source, {own.origin for own in listed.values()} - {""})
        is_prediction = bool(table.places_of("confidence"))
        listed[table.file] = _located(_rows_of(table, labels, source), table.file, source, labels.origin, is_prediction)
    idle = [table for table in tables if not listed[table.file].entries]
    if source.needs_labels and "{label}" not in source.pattern and not any(own.origin for own in listed.values()):
        _refuse_selections(idle, source)
    source.ignore(
        "tables that label no photo here", (source.relative(f) for f, own in listed.items() if not own.entries)
    )
    used = {source.use(file): own for file, own in listed.items() if own.entries}
    if not used and (source.is_folder or not listed):
        return None
    entries = _merged({file: own.entries for file, own in used.items()})
    origins = dict.fromkeys(own.origin for own in used.values() if own.origin)
    how = f"the photos listed in {some(map(source.relative, sorted(used)), 3)}" if source.is_folder else "a table"
    how += f", with labels from {' and '.join(origins)}" * bool(origins)
    how += ", and photos found by name" * any(own.by_name for own in used.values())
    split_of = splits_in_paths(source.photos if source.is_folder else (entry.path for entry in entries))
    is_manifest = any(table.is_manifest for table in tables)
    listing = Listing("table", how, entries if is_manifest else _with_splits(entries, split_of))
    if not source.is_folder:
        return listing
    return with_unlisted(listing, source, split_of, names_training=any(entry.split == "train" for entry in entries))


def _refuse_selections(tables: list[PhotoTable], source: Source) -> None:
    """A list of whole folders says nothing new. One that picks photos, as `good.txt` does, means something."""
    for table in (table for table in tables if table.is_bare and source.is_folder):
        paths = {own.path for own in locate(list(map(Entry, table.paths)), table.file, source, strict=False)[0]}
        folders = set(map(posixpath.dirname, paths))
        if paths != {photo for photo in source.photos if posixpath.dirname(photo) in folders}:
            raise unreadable_labels(table.file)


def _sidecars(source: Source) -> dict[Path, Listed]:
    """The files that each annotate one photo, as one list under the name of the first."""
    found, files = exports.read_sidecars(source) if source.is_folder and source.needs_labels else ({}, [])
    for file in files:
        source.use(file)
    origin = f"the {len(files)} annotation files of its kind"
    return {first: Listed(_exported(found, first, source), False, origin) for first in files[:1]}


def _exported(found: exports.Answers, file: Path, source: Source) -> list[Entry]:
    entries = exports.entries_of(found, source.options.multi_label)
    if not source.needs_labels or "{label}" in source.pattern:
        return [entry._replace(label="") for entry in entries]
    _refuse_several_labels(entries, file, source, allowed=0)
    return entries


def _rows_of(table: PhotoTable, labels: Labels, source: Source) -> list[Entry]:
    """An entry for each label or mark of each row."""
    multi_label, blank, entries = source.options.multi_label, [""] * len(table.paths), []
    piles, annotators = (
        next((table.body[at].tolist() for at in table.places_of(n)), blank) for n in ("pile", ANNOTATOR)
    )
    boxes = boxes_in(table.file, table.header, table.body[table.box_places])
    if not table.box_places and (unread := unread_marks(table.header)):
        source.notes.append(
            f"The marks under {some(unread)} in {table.file.name} were not read. Give x0, y0, x1, y1 in pixels."
        )
    columns = table.paths, labels.rows, table.splits(), groups_of(table, labels, source), piles, boxes
    verdicts = defaultdict[str, set[frozenset[str]]](set)
    for line, path, answers, split, group, pile, box in zip(table.body.index, *columns, strict=True):
        answers = exports.under_its_tag(answers, multi_label)
        if not (path or answers) or path.lower().rstrip(":") in TOTALS:
            continue
        if len(own := frozenset(label for label, _ in answers)) > 1 and not multi_label:
            raise _several_labels(f"{table.file}, line {line}", own, ' If it is one label, write it as ["a b"].')
        verdicts[path] |= {own} if own else set()
        pile = pile and posixpath.normpath((table.file.parent / pile).absolute().as_posix())
        entries += [Entry(path, label, split, "", group, pile, mark or box) for label, mark in answers or [("", None)]]
    if any(annotators):
        disputed = {path for path, own in verdicts.items() if len(own) > 1}
        entries = [
            Entry(own.path, reason="its annotators disagree") if own.path in disputed else own for own in entries
        ]
    _refuse_several_labels(entries, table.file, source, allowed=0 if any(boxes) else max(1, SLIPS * len(verdicts)))
    return entries


def _refuse_several_labels(entries: list[Entry], file: Path, source: Source, allowed: float) -> None:
    labels = defaultdict(set)
    for entry in (entry for entry in entries if entry.label and entry.path and not entry.reason):
        labels[entry.path].add(entry.label)
    several = [path for path, own in labels.items() if len(own) > 1]
    if len(several) > allowed and not source.options.multi_label:
        raise _several_labels(f"{file}, at {several[0]!r}", labels[several[0]])


def _several_labels(place: str, labels: set[str] | frozenset[str], hint: str = "") -> TraitshotError:
    return TraitshotError(
        f"{place}: a photo has several labels, {some(sorted(labels))}. Add --multi-label to learn each class on "
        f"its own, or give each photo one label.{hint}"
    )


def _located(rows: list[Entry], file: Path, source: Source, origin: str, is_prediction: bool = False) -> Listed:
    """The rows with their photos found, or none if the file lies among photos and says nothing of them."""
    refuse_near_twins(dict.fromkeys(row.label for row in rows), file)
    if source.is_folder and (named := split_mentioned(file.stem)):
        rows = [row._replace(split=row.split or named) for row in rows]
    if source.is_folder and source.photos and all(row == Entry(row.path) for row in rows):
        return Listed([], False, "")
    source.ignore(EXCLUDED, (row.path for row in rows if not source.is_folder and source.excludes(row.path)))
    wanted = [row for row in rows if not source.excludes(row.path)]
    entries, by_name = locate(wanted, file, source, is_prediction=is_prediction)
    if entries and all(entry.reason for entry in entries):
        if source.is_folder and not any(row.label for row in rows):  # a competition's test photos, not downloaded
            return Listed([], False, "")
        raise TraitshotError(
            f"The photos that {file} lists, such as {entries[0].path!r}, are not there. Write each path from the "
            "file's folder, or give the folder that holds both the file and the photos."
        )
    return Listed([entry for entry in entries if not source.excludes(entry.path)], by_name, origin)


def _merged(listed: dict[Path, list[Entry]]) -> list[Entry]:
    """Files may repeat or complete one another, as `labels.csv` and `splits.csv` do, but not disagree."""
    if len(listed) == 1:
        return next(iter(listed.values()))
    rows = defaultdict(list)
    labels: dict[str, dict[Path, set[str]]] = defaultdict(lambda: defaultdict(set))
    for file, entries in listed.items():
        for entry in entries:
            rows[entry.path].append(entry)
            if entry.label:
                labels[entry.path][file].add(entry.label)
    for path, own in labels.items():
        (file, first), *others = own.items()
        if rival := next((other for other, second in others if second != first), None):
            raise TraitshotError(
                f"{file} labels {path!r} as {some(sorted(first))}, and {rival} as {some(sorted(own[rival]))}. "
                "Exclude one of them, or give both as sources, the correcting one last."
            )
    if 2 * sum({"train", "test"} <= {entry.split for entry in own} for own in rows.values()) > len(rows):
        raise TraitshotError(
            f"{some(map(str, listed), 3)} split the photos in several ways. Exclude the lists of all but one."
        )
    merged = []
    for photo in rows.values():
        split = max((entry.split for entry in photo), key=["", "train", "val", "test"].index)
        group, pile = max(own.group for own in photo), max(own.pile for own in photo)
        telling = [own for own in photo if own.label or own.box] or photo[:1]
        merged += [entry._replace(split=split, group=group, pile=pile) for entry in telling]
    return merged


def _with_splits(entries: list[Entry], split_of: dict[str, str]) -> list[Entry]:
    """Fill in the splits that the photos' folders give. A `test` that holds only the class "test" is no split."""
    labels = defaultdict(set)
    for entry in entries:
        labels[split_of.get(entry.path, "")].add(entry.label)
    splits = {split for split, own in labels.items() if {split_mentioned(label) for label in own} != {split}}
    return [
        entry._replace(split=split) if not entry.split and (split := split_of.get(entry.path, "")) in splits else entry
        for entry in entries
    ]
