"""Which columns of a table of photos hold the labels, and which one the groups."""

import posixpath
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import pandas as pd

from traitshot.core.errors import TraitshotError, some
from traitshot.data.layouts.entry import NO_CLASS, Entry
from traitshot.data.layouts.source import Source
from traitshot.data.layouts.table.cells import Answer, answers_of
from traitshot.data.layouts.table.columns import YES, PhotoTable
from traitshot.data.layouts.table.finding import is_named_for_labels
from traitshot.data.layouts.table.label_studio import ANNOTATOR, ANSWER_KEY
from traitshot.data.layouts.table.locating import locate
from traitshot.data.names import is_generic, is_no_label, is_unsorted, label_of, plain, split_mentioned

# These head the labels too, but may also head something else beside class folders.
LIKELY_HEADERS = (
    *("choice", "label name", "category name", "ground truth", "class id", "category id", "label id"),
    *("species", "breed", "diagnosis", "dx"),
)
CORRECTIONS = re.compile("(correct(ed)?|fixed|new|true|actual)(label|class)|correction")
ONE_SHOT_ROWS = 20  # in a longer table, a column in which nothing repeats is not the labels
MOST_DISTINCT = 0.9  # the values of a column repeat if no more than this share of them differ


class Labels(NamedTuple):
    """`origin` says where they come from, and `rows` has each row's labels with their marks."""

    origin: str
    rows: list[list[Answer]]
    places: Sequence[int] = ()


def labels_of(table: PhotoTable, source: Source, origins_elsewhere: Collection[str]) -> Labels:
    """The column headed `label` or the like, a column per class, or the only column that can be the labels.

    `origins_elsewhere` are those of the folder's other tables: a test table's own columns are not labels.
    """
    nothing, others = Labels("", [[]] * len(table.body)), table.other_places
    if not source.needs_labels or "{label}" in source.pattern:
        return nothing
    if (place := table.label_place) is not None:
        _refuse_faults(table, place, source)
        return _column(table, place, source)
    flags = [place for place in others if table.is_flag(place)]
    varied = [place for place in others if _repeats(table.body[place])]
    if len(flags) > 1 and set(varied) <= set(flags):
        return _per_class(table, flags, source)
    if origins_elsewhere:
        place = next((place for place in others if _origin(table, place) in origins_elsewhere), None)
    else:
        place = _likeliest(table, varied, source)
    return nothing if place is None else _column(table, place, source)


def groups_of(table: PhotoTable, labels: Labels, source: Source) -> list[str]:
    """The column `group`, or else the one other column that sorts each class's photos into several groups."""
    places = [] if table.group_place is None else [table.group_place]
    if not places and source.needs_labels and not (table.places_of("confidence") or table.places_of("guess")):
        classes = ["\n".join(sorted({label for label, _ in row})) for row in labels.rows]
        if not labels.origin and table.other_places and (folders := _class_folders(table, source)) is not None:
            classes = folders.tolist()
        places = [own for own in table.other_places if own not in labels.places and _groups(table, own, classes)]
        headers = some(table.header[place] for place in places)
        if len(places) > 1:
            source.notes.append(f"The columns {headers} may each join related photos. Choose with --group-column.")
        elif places:
            source.notes.append(f"Photos with the same {headers} in {table.file.name} count as one group.")
    return table.body[places[0]].tolist() if len(places) == 1 else [""] * len(table.body)


def _groups(table: PhotoTable, place: int, classes: Sequence[str]) -> bool:
    rows = pd.DataFrame({"path": table.paths, "label": classes, "group": table.body[place].tolist()})
    labelled = rows[rows["label"] != ""]
    rows = labelled[labelled["group"] != ""]
    photos = rows.sort_values("label").drop_duplicates(["path", "group"])
    is_filled = 2 * len(photos) >= labelled["path"].nunique()
    if not is_filled or photos["path"].duplicated().any() or not _repeats(photos["group"]):
        return False
    pairs = photos.drop_duplicates(["group", "label"])
    return not pairs["group"].duplicated().any() and bool(pairs["label"].duplicated(keep=False).all())


def _refuse_faults(table: PhotoTable, place: int, source: Source) -> None:
    cells, name = table.body[place], table.header[place]
    is_blank = source.is_folder and table.file.stem.lower() == "labels" and (cells == "").all()
    if is_blank and len(set(map(posixpath.dirname, table.paths))) > 1:  # or its folders would become the classes
        raise TraitshotError(f"{table.file} has no label in any row. Fill it in, or exclude it.")
    for other in [] if source.options.label_column else table.other_places:
        changed = (table.body[other] != "") & (table.body[other] != cells)
        if CORRECTIONS.fullmatch(plain(table.header[other])) and changed.any():
            raise TraitshotError(
                f"{table.file}: the columns {name!r} and {table.header[other]!r} disagree. "
                f"Put the right labels under {name!r}, and delete the other column."
            )


def _likeliest(table: PhotoTable, varied: list[int], source: Source) -> int | None:
    """The column of labels, or None if the table has none or repeats the class folders. A doubt is an error."""
    others, body = table.other_places, table.body
    is_meant = not source.is_folder or source.layout == "table" or table.is_bare or is_named_for_labels(table.file)
    answers = [place for place in others if body[place].str.contains(f'"(?:{ANSWER_KEY})":').any()]
    headed = answers or next(filter(None, map(table.places_of, LIKELY_HEADERS)), [])
    places = headed[:1] or [place for place in varied if place not in table.places_of(ANNOTATOR)]
    in_words = [place for place in others if body[place].str.contains(r"[^\d.,\s-]").any()]
    if not places and is_meant and len(others) == 1:
        places = others if body[others[0]].nunique() == 1 or (len(body) <= ONE_SHOT_ROWS and in_words) else []
    folders = _class_folders(table, source) if source.layout != "table" and not answers else None
    if folders is not None and not (is_meant and len(places) == 1 and places[0] in in_words):
        if any(_is_same_grouping(folders, body[place]) for place in others):
            return None
        if not (is_meant or headed) and len(places) == 1 and _groups(table, places[0], folders.tolist()):
            return None
        if places and not is_meant:
            raise TraitshotError(
                f"The labels could be the folders' names, or {some(table.header[place] for place in places)} in "
                f"{table.file}. Choose a column with --label-column, or exclude the table to use the folders."
            )
    if len(places) > 1 or (
        not places and is_meant and others and folders is None and split_mentioned(table.file.stem) != "test"
    ):
        raise table.lacks("label")
    return places[0] if places else None


def _repeats(cells: pd.Series) -> bool:
    return 1 < cells.nunique() <= MOST_DISTINCT * len(cells)


def _origin(table: PhotoTable, place: int) -> str:
    return f"the column {table.header[place]!r}"


def _column(table: PhotoTable, place: int, source: Source) -> Labels:
    answers = answers_of(table.body[place].unique().tolist(), source.options.multi_label)
    return Labels(_origin(table, place), [answers[cell] for cell in table.body[place].tolist()], [place])


def _per_class(table: PhotoTable, places: list[int], source: Source) -> Labels:
    """A column per class, with a 1 in the photo's own."""
    names = ["" if is_no_label(table.header[place]) else label_of(table.header[place]) for place in places]
    marked = table.body[places].apply(lambda cells: cells.str.lower().isin(YES)).to_numpy()
    none: list[Answer] = [(NO_CLASS, None)] * source.options.multi_label
    rows: list[list[Answer]] = [[(names[at], None) for at in row.nonzero()[0]] or none for row in marked]
    return Labels("a column per class", rows, places)


def _class_folders(table: PhotoTable, source: Source) -> pd.Series | None:
    """Each row's outermost folder that could be its class, if the folder's photos have several such."""
    parts = {folder: folder.split("/") for folder in map(posixpath.dirname, source.photos if source.is_folder else [])}
    shared = set.intersection(*map(set, parts.values())) if parts else set()
    free = {name for own in parts.values() for name in own} - shared
    free = {name for name in free if not (split_mentioned(name) or is_unsorted(name) or is_generic(name))}
    names = {folder: next((name for name in own if name in free), "") for folder, own in parts.items()}
    if len(set(names.values()) - {""}) < 2:
        return None
    rows = [Entry(path, "", split) for path, split in zip(table.paths, table.splits(), strict=True)]
    found, _ = locate(rows, table.file, source, strict=False)
    return pd.Series([names.get(posixpath.dirname(entry.path), "") for entry in found])


def _is_same_grouping(one: pd.Series, other: pd.Series) -> bool:
    return len(set(zip(one, other, strict=True))) == one.nunique() == other.nunique() > 1
