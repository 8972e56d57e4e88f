"""Which column of a table of photos holds the labels."""

import posixpath
import re
from collections.abc import Collection
from contextlib import suppress
from string import punctuation
from typing import NamedTuple

import pandas as pd

from traitshot.core.errors import TraitshotError, some
from traitshot.core.parsing import parse_json
from traitshot.data.layouts.entry import Entry
from traitshot.data.layouts.source import Source
from traitshot.data.layouts.table.columns import YES, PhotoTable, is_id_header, is_path_header
from traitshot.data.layouts.table.finding import is_named_for_labels
from traitshot.data.layouts.table.locating import locate
from traitshot.data.names import is_batch, is_no_label, is_reserved, label_of, plain
from traitshot.data.sheets import cell_text

LIKELY_HEADERS = (
    *("choice", "label name", "category name", "ground truth", "class id", "category id", "label id"),
    *("species", "breed", "diagnosis", "dx"),
)
NEVER_LABELS = re.compile(
    r"|unnamed\d+|index|annotat(or|ionid)|leadtime|(created|updated)at|guess|confidence\d*|error|reason|fold|kfold"
    r"|author|photographer|licen[cs]e|credit|source|url|date.*|time.*|camera|width|height|size"
    r"|caption|text|description|notes?|comments?"
)
CORRECTIONS = re.compile("(correct(ed)?|fixed|new|true|actual)(label|class)|correction")
DASHES = re.compile("[-\N{EN DASH}\N{EM DASH}]+")
# What people, spreadsheets and pandas write for "no label yet". `NA` and `None` may be classes.
PLACEHOLDER = re.compile(rf"\?+|{DASHES.pattern}|TBD|#?N/A|n/a|#[A-Z/0]+[!?]|nan|NaN|<NA>")
GRADE = re.compile(r"\d?\++|\+\d")  # of a lab test
ONE_SHOT_ROWS = 20  # in a longer table, a column in which nothing repeats is not the labels


class Labels(NamedTuple):
    """`header` says where they come from, and `cells` has one for each row, or none at all."""

    header: str
    cells: list[str]


NO_LABELS = Labels("", [])


def labels_of(table: PhotoTable, source: Source, headers_elsewhere: Collection[str]) -> Labels:
    """The column headed `label` or the like, one-hot columns, or the only column that can be the labels.

    `headers_elsewhere` are those of the folder's other tables: a test table's own columns are not labels.
    """
    if table.label_place is not None:
        _refuse_corrections(table, table.label_place)
        labels = _column(table, table.label_place)
        is_blank = source.path.is_dir() and table.file.stem.lower() == "labels" and not any(labels.cells)
        if is_blank and len(set(map(posixpath.dirname, table.paths))) > 1:  # or its folders would become the classes
            raise TraitshotError(f"{table.file} has no label in any row. Fill it in, or exclude it.")
        return labels
    unused = [
        place
        for place, header in enumerate(table.header)
        if place not in (table.path_place, *table.split_columns, *table.places_of("group"))
        and not (NEVER_LABELS.fullmatch(plain(header)) or is_path_header(header))
    ]
    others = [place for place in unused if not is_id_header(table.header[place])]
    if len(others) > 1 and all(map(table.is_flag, others)):
        return _one_hot(table, others)
    if headers_elsewhere:
        same = [place for place in unused if _quoted(table, place) in headers_elsewhere]
        return _column(table, same[0]) if same else NO_LABELS
    place = _likeliest(table, others or [place for place in unused if _repeats(table, place)], source)
    return NO_LABELS if place is None else _column(table, place)


def _refuse_corrections(table: PhotoTable, place: int) -> None:
    for other, header in enumerate(table.header):
        cells = table.body[other]
        if CORRECTIONS.fullmatch(plain(header)) and ((cells != "") & (cells != table.body[place])).any():
            raise TraitshotError(
                f"{table.file}: the columns {table.header[place]!r} and {header!r} disagree. "
                f"Put the right labels under {table.header[place]!r}, and delete the other column."
            )


def _likeliest(table: PhotoTable, places: list[int], source: Source) -> int | None:
    """The column of labels among `places`, or None if the table is about something else. A doubt is an error."""
    headed = next(filter(None, map(table.places_of, LIKELY_HEADERS)), [])
    in_words = [place for place in places if _repeats(table, place) and _is_text(table, place)]
    is_sole = len(places) == 1 and (
        _repeats(table, places[0]) or (len(table.body) <= ONE_SHOT_ROWS and _is_text(table, places[0]))
    )
    likely = headed or (places if is_sole else [])
    is_meant = source.path.is_file() or is_named_for_labels(table.file)
    folders = _class_folders(table, source) if source.path.is_dir() and source.layout != "table" else None
    if folders is not None and not (is_meant and set(likely) & set(in_words)):
        repeats_folders = any(_is_same_grouping(folders, table.body[place]) for place in places)
        if repeats_folders or not (is_meant or headed or in_words):
            return None
        if not is_meant:
            raise TraitshotError(
                f"The labels could be the folders' names, or {some(table.header[p] for p in headed or in_words)} in "
                f"{table.file}. Head the column 'label', or exclude the table."
            )
    if not likely and (in_words or (is_meant and places)):
        raise table.lacks("label")
    return likely[0] if likely else None


def _repeats(table: PhotoTable, place: int) -> bool:
    return table.body[place].nunique() < len(table.body)


def _quoted(table: PhotoTable, place: int) -> str:
    return f"the column {table.header[place]!r}"


def _is_text(table: PhotoTable, place: int) -> bool:
    values = table.body[place].unique()
    return len(values) > 1 and any(re.search(r"[^\W\d_]", value) for value in values)


def _column(table: PhotoTable, place: int) -> Labels:
    cells = table.body[place]
    distinct = cells.drop_duplicates()
    labels, label_for = _without_placeholders(set(distinct)), {}
    for line, cell in distinct.items():
        if len(choices := _choices(cell, labels)) > 1:
            raise _several_labels(table, line, choices)
        label_for[cell] = _label(choices[0]) if choices and cell in labels else ""
    return Labels(_quoted(table, place), [label_for[cell] for cell in cells.tolist()])


def _without_placeholders(cells: set[str]) -> set[str]:
    """A dash is a class beside `+` or `2+`, and so is `?` where the classes are punctuation marks."""
    labels = {cell for cell in cells if not PLACEHOLDER.fullmatch(cell)}
    if len(labels.intersection(punctuation)) > 1:
        labels |= cells.intersection(punctuation)
    if any(map(GRADE.fullmatch, labels)):
        labels |= set(filter(DASHES.fullmatch, cells))
    return labels


def _choices(cell: str, labels: set[str]) -> list[str]:
    """A cell's labels: a list, Label Studio's `{"choices": [...]}`, or other rows' labels with separators between."""
    if cell.startswith(("[", '{"choices"')):
        with suppress(ValueError):
            value = parse_json(cell.replace("'", '"') if cell.startswith("['") else cell)
            choices = value["choices"] if isinstance(value, dict) else value
            return list(map(cell_text, choices if isinstance(choices, list) else [choices]))
    parts = re.split(r"\s*[,;|]\s*", cell)
    return parts if all(parts) and labels.issuperset(parts) else [cell]


def _one_hot(table: PhotoTable, places: list[int]) -> Labels:
    """A column per class, with a 1 in the photo's own."""
    marked = table.body[places].apply(lambda cells: cells.str.lower().isin(YES))
    if (several := marked.sum(axis=1) > 1).any():
        line = several.idxmax()
        raise _several_labels(table, line, [table.header[place] for place in places if marked.loc[line, place]])
    labels = marked.idxmax(axis=1).map({place: _label(table.header[place]) for place in places})
    return Labels("a column per class", labels.where(marked.any(axis=1), "").tolist())


def _label(text: str) -> str:
    return "" if is_no_label(text) else label_of(text)


def _several_labels(table: PhotoTable, line: object, labels: list[str]) -> TraitshotError:
    return TraitshotError(f"{table.file}, line {line}: one photo has the labels {some(labels)}. Give each photo one.")


def _class_folders(table: PhotoTable, source: Source) -> pd.Series | None:
    """Each row's outermost folder that could be its class, if the folder's photos have several such."""
    parts = {folder: folder.split("/") for folder in map(posixpath.dirname, source.photos)}
    shared = set.intersection(*map(set, parts.values())) if parts else set()
    names = {
        folder: next((name for name in own if name not in shared and not (is_reserved(name) or is_batch(name))), "")
        for folder, own in parts.items()
    }
    if len(set(names.values()) - {""}) < 2:
        return None
    rows = [Entry(path, "", split) for path, split in zip(table.paths, table.splits(), strict=True)]
    found = locate(rows, table, source, strict=False)
    return pd.Series([names.get(posixpath.dirname(entry.path), "") for entry in found])


def _is_same_grouping(one: pd.Series, other: pd.Series) -> bool:
    return len(set(zip(one, other, strict=True))) == one.nunique() == other.nunique() > 1
