"""Which columns of a table of photos hold the labels, and which one the groups."""

import posixpath
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import pandas as pd

from traitshot.core.errors import TraitshotError, some
from traitshot.data.layouts.entry import NO_CLASS, Entry
from traitshot.data.layouts.folders import Paths, Reading, offer
from traitshot.data.layouts.source import Source
from traitshot.data.layouts.table.cells import Answer, answers_of, unreadable_labels
from traitshot.data.layouts.table.columns import YES, PhotoTable
from traitshot.data.layouts.table.finding import is_named_for_labels
from traitshot.data.layouts.table.label_studio import ANNOTATOR
from traitshot.data.layouts.table.locating import locate
from traitshot.data.names import LABEL_KEY, is_no_label, label_of, plain, split_mentioned

# These head the labels too, but may also head something else beside class folders.
LIKELY_HEADERS = ("choice", "label name", "category name", "ground truth", "class id", "category id", "label id")
CORRECTIONS = re.compile("(correct(ed)?|fixed|new|true|actual)(label|class)|correction")
ONE_SHOT_ROWS = 20  # in a longer table, a column in which nothing repeats is not the labels
MOST_OFFERS = 8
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
    if table.group_place is not None:
        return table.body[table.group_place].tolist()
    others = [place for place in table.other_places if place not in labels.places]
    if others and source.needs_labels and not (table.places_of("confidence") or table.places_of("guess")):
        classes = ["\n".join(sorted({label for label, _ in row})) for row in labels.rows]
        classes = classes if labels.origin else _by_folders(table, source) or classes
        if len(places := [own for own in others if _groups(table, own, classes)]) == 1:
            header = table.header[places[0]]
            source.notes.append(f"Photos with the same {header!r} in {table.file.name} count as one group.")
            return table.body[places[0]].tolist()
        kinds = len(set(classes))
        places = places or [own for own in others if kinds < table.body[own].nunique() <= len(set(table.paths)) / 2]
        if places and any(classes):
            headers = some(table.header[place] for place in places)
            source.notes.append(f"If a column such as {headers} joins related photos, give it as --group-column.")
    return [""] * len(table.body)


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
    answers = [place for place in others if body[place].str.contains(LABEL_KEY).any()]
    headed = answers or next(filter(None, map(table.places_of, LIKELY_HEADERS)), [])
    places = headed[:1] or [place for place in varied if place not in table.places_of(ANNOTATOR)]
    in_words = [place for place in others if body[place].str.contains(r"[^\d.,\s-]").any()]
    if not places and is_meant and len(others) == 1:
        places = others if body[others[0]].nunique() == 1 or (len(body) <= ONE_SHOT_ROWS and in_words) else []
    is_plain = is_meant and len(places) == 1 and places[0] in in_words
    folders = [] if source.layout == "table" or answers or is_plain or not others else _by_folders(table, source)
    if folders:
        repeating = [place for place in others if _is_same_grouping(folders, body[place].tolist())]
        may_be_groups = repeating or not (is_meant or headed or len(places) > 1)
        if may_be_groups and all(place in repeating or _groups(table, place, folders) for place in places):
            return None
        if len(places) > 1 or repeating or not is_meant:
            raise _choice(table, places, Paths(source, source.known_labels).readings()[0])
    elif len(places) > 1 or (not places and is_meant and others and split_mentioned(table.file.stem) != "test"):
        raise _choice(table, places or others, [])
    return places[0] if places else None


def _choice(table: PhotoTable, places: list[int], readings: list[Reading]) -> TraitshotError:
    offers = [
        offer("--label-column", table.header[place], list(map(Entry, table.paths, table.body[place], table.splits())))
        for place in places[:MOST_OFFERS]
    ]
    rivals = "the folders' names, or " * bool(readings) + some(table.header[place] for place in places)
    return TraitshotError(
        f"{table.file} has no column 'label', and the labels could be {rivals} in it. Add the option that is right, "
        "or exclude the file if it holds no labels:"
        + "".join(f"\n  {own}" for own in offers + [reading.offer for reading in readings])
    )


def _repeats(cells: pd.Series) -> bool:
    return 1 < cells.nunique() <= MOST_DISTINCT * len(cells)


def _origin(table: PhotoTable, place: int) -> str:
    return f"the column {table.header[place]!r}"


def _column(table: PhotoTable, place: int, source: Source) -> Labels:
    answers = answers_of(table.body[place].unique().tolist(), source.options.multi_label)
    if any('{"' in cell for cell in answers) and not any(own != NO_CLASS for row in answers.values() for own, _ in row):
        raise unreadable_labels(f"{table.file}, under {table.header[place]!r},")
    return Labels(_origin(table, place), [answers[cell] for cell in table.body[place].tolist()], [place])


def _per_class(table: PhotoTable, places: list[int], source: Source) -> Labels:
    """A column per class, with a 1 in the photo's own."""
    names = ["" if is_no_label(table.header[place]) else label_of(table.header[place]) for place in places]
    marked = table.body[places].apply(lambda cells: cells.str.lower().isin(YES)).to_numpy()
    none: list[Answer] = [(NO_CLASS, None)] * source.options.multi_label
    rows: list[list[Answer]] = [[(names[at], None) for at in row.nonzero()[0]] or none for row in marked]
    return Labels("a column per class", rows, places)


def _by_folders(table: PhotoTable, source: Source) -> list[str]:
    """Each row's label by the user's pattern or the outermost folders, or nothing if these give no two classes."""
    if not source.is_folder or len((reading := Paths(source, source.known_labels).readings()[0][0]).labels) < 2:
        return []
    label_at = {entry.path: entry.label for entry in reading.entries}
    rows = [Entry(path, "", split) for path, split in zip(table.paths, table.splits(), strict=True)]
    return [label_at.get(entry.path, "") for entry in locate(rows, table.file, source, strict=False)[0]]


def _is_same_grouping(one: list[str], other: list[str]) -> bool:
    return len(set(zip(one, other, strict=True))) == len(set(one)) == len(set(other)) > 1
