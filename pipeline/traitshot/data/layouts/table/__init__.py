"""A row per photo: a table given as the data, or all the tables of photos that a folder holds."""

from collections import defaultdict
from pathlib import Path

from traitshot.core.errors import TraitshotError, some
from traitshot.data.layouts.entry import Entry, Listing
from traitshot.data.layouts.source import EXCLUDED, Source
from traitshot.data.layouts.table.columns import COLUMNS, PhotoTable
from traitshot.data.layouts.table.finding import find_tables
from traitshot.data.layouts.table.labels import NO_LABELS, Labels, labels_of
from traitshot.data.layouts.table.locating import locate
from traitshot.data.layouts.table.unlisted import with_unlisted
from traitshot.data.layouts.tree import splits_in_paths
from traitshot.data.names import refuse_near_twins, split_mentioned

__all__ = ["COLUMNS", "read"]

TOTALS = ("total", "totals", "grand total", "sum")  # the last row of a spreadsheet


def read(source: Source) -> Listing | None:
    tables = [PhotoTable.read(file) for file in find_tables(source)]
    listed: dict[Path, list[Entry]] = {}
    headers: dict[str, None] = {}
    for table in sorted(tables, key=lambda table: (table.label_place is None, _split_of(table.file) == "test")):
        labels = labels_of(table, source, headers) if source.needs_labels else NO_LABELS
        if entries := _entries_of(table, labels, source):
            listed[source.use(table.file)] = entries
            headers |= {labels.header: None} if labels.header else {}
        else:
            source.ignore("tables that label no photo here", [source.relative(table.file)])
    if not listed and (source.path.is_dir() or not tables):
        return None
    entries = _merged(listed)
    names = some(map(source.relative, sorted(listed)), 3)
    how = "a table" if source.path.is_file() else f"the {'tables' if len(listed) > 1 else 'table'} {names}"
    how += f", with labels from {' and '.join(headers)}" * bool(headers)
    how += ", and photos found by name" * any(table.lists_names for table in tables if table.file in listed)
    split_of = splits_in_paths(source.photos if source.path.is_dir() else (entry.path for entry in entries))
    listing = Listing("table", how, _with_splits(entries, split_of))
    if source.path.is_file():
        return listing
    return with_unlisted(listing, source, split_of, names_training=any(entry.split == "train" for entry in entries))


def _entries_of(table: PhotoTable, labels: Labels, source: Source) -> list[Entry]:
    """The table's rows, or none if it lies among photos and gives them neither a label nor a split."""
    named = _split_of(table.file) if source.path.is_dir() else ""
    cells = labels.cells or [""] * len(table.paths)
    refuse_near_twins(dict.fromkeys(cells), table.file)
    places = table.places_of("group")
    groups = table.body[places[0]].tolist() if places else [""] * len(cells)
    rows = [
        Entry(path, label, split or named, group=group)
        for path, label, split, group in zip(table.paths, cells, table.splits(), groups, strict=True)
        if (path or label) and path.lower().rstrip(":") not in TOTALS
    ]
    if source.path.is_dir() and source.photos and not any(row.label or row.split for row in rows):
        return []
    source.ignore(EXCLUDED, (row.path for row in rows if source.path.is_file() and source.excludes(row.path)))
    entries = locate([row for row in rows if not source.excludes(row.path)], table, source)
    if entries and all(entry.reason for entry in entries):
        if source.path.is_dir() and not any(cells):  # a competition's test photos, which were not downloaded
            return []
        raise TraitshotError(
            f"The photos that {table.file} lists, such as {entries[0].path!r}, are not there. "
            "Write each path from the table's folder, or as an absolute path."
        )
    return [entry for entry in entries if not source.excludes(entry.path)]


def _split_of(file: Path) -> str:
    return split_mentioned(file.stem)[0]


def _merged(listed: dict[Path, list[Entry]]) -> list[Entry]:
    """Tables may repeat or complete one another, as `labels.csv` and `splits.csv` do, but not disagree."""
    if len(listed) == 1:
        return next(iter(listed.values()))
    labelled: dict[str, tuple[str, Path]] = {}
    rows = defaultdict(list)
    for file, entries in listed.items():
        for entry in entries:
            rows[entry.path].append(entry)
            label, other = labelled.setdefault(entry.path, (entry.label, file)) if entry.label else ("", file)
            if label != entry.label and other != file:
                raise TraitshotError(
                    f"{other} labels {entry.path!r} as {label!r}, and {file} as {entry.label!r}. "
                    "Exclude one table, or give both as sources, the correcting one last."
                )
    if 2 * sum({"train", "test"} <= {entry.split for entry in own} for own in rows.values()) > len(rows):
        raise TraitshotError(
            f"{some(map(str, listed), 3)} split the photos in several ways. Exclude the lists of all but one."
        )
    return [
        own[0]._replace(label=label, split=split)
        for own in rows.values()
        for label in sorted({entry.label for entry in own} - {""}) or [""]
        for split in sorted({entry.split for entry in own} - {""}) or [""]
    ]


def _with_splits(entries: list[Entry], split_of: dict[str, str]) -> list[Entry]:
    """Fill in the splits that the photos' folders give. A `test` that holds only the class "test" is no split."""
    labels = defaultdict(set)
    for entry in entries:
        labels[split_of.get(entry.path, "")].add(entry.label)
    splits = {split for split, own in labels.items() if {split_mentioned(label)[0] for label in own} != {split}}
    return [
        entry._replace(split=split) if not entry.split and (split := split_of.get(entry.path, "")) in splits else entry
        for entry in entries
    ]
