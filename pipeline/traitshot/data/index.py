"""Building the index of a data set: listing its photos, checking them and grouping them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from traitshot.config.data import AUTO, ReadingOptions
from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError
from traitshot.data import label_sets
from traitshot.data.archives import on_disk
from traitshot.data.groups import with_groups
from traitshot.data.inventory import Index, Reading
from traitshot.data.layouts import list_photos
from traitshot.data.layouts.entry import Entry
from traitshot.data.layouts.source import Source
from traitshot.data.marks import placed
from traitshot.data.names import label_key, refuse_near_twins
from traitshot.data.reader import DataReader
from traitshot.data.screening import corrected, require_every_class, unusable, with_verdicts, without_repeats
from traitshot.data.summary import brief_summary

TEXT = [name for name in Entry._fields if name != "box"]


def index_data(
    data: Path,
    options: ReadingOptions = AUTO,
    *,
    for_fitting: bool = True,
    require_labels: bool = True,
    near_copies: bool = True,
) -> Index:
    """Read `data`, check every labelled photo, and say what was found. Fitting needs a photo of each class."""
    return announced(
        build_index([data], options, for_fitting=for_fitting, require_labels=require_labels, near_copies=near_copies)
    )


def screen(
    candidates: pd.DataFrame,
    read: Callable[[str], bytes],
    *,
    for_fitting: bool = True,
    require_labels: bool = True,
    lazily: bool = False,
) -> Index:
    """The index of photos that the caller lists, in the text columns `path`, `label` and maybe `split` and `group`.

    A column `labels` may stand for `label`. It has each photo's tuple of labels, or None if it is unlabelled.
    """
    if multi_label := "labels" in candidates:
        candidates = candidates.assign(
            label=["" if own is None else label_sets.joined(own) for own in candidates["labels"]]
        )
    rows = candidates.reindex(columns=TEXT, fill_value="").fillna("").astype(str).reset_index(drop=True)
    if require_labels and not (rows["label"] != "").any():
        raise TraitshotError("There are no labelled images. Give at least one for each class.")
    return announced(
        _screened(_with_tests(rows).assign(source=0, box=None), read, rows[:0], for_fitting, lazily, multi_label)
    )


def build_index(
    paths: Sequence[Path],
    options: ReadingOptions = AUTO,
    *,
    for_fitting: bool = True,
    require_labels: bool = True,
    lazily: bool = False,
    near_copies: bool = True,
) -> Index:
    """Later paths correct earlier ones. The photos' paths are those that `reader_of(paths)` reads.

    `lazily` leaves it to `fit_model` to work out the pixel hashes of the large JPEGs that it uses.
    """
    tables = [path.resolve() for path in paths if on_disk(path).is_file()]
    nothing = rows_of([], Path())
    readings, found, empty, labels = [], [nothing.assign(source=0)], [nothing], set[str]()
    used, masks = set[str](), dict[str, list[Path]]()
    for number, path in enumerate(paths):
        # One setting serves every path, and the table that corrects a folder is still a table.
        corrects = len(paths) > 1 and path.resolve() in tables
        own = options.model_copy(update={"layout": "auto", "pattern": None}) if corrects else options
        source = Source(path, own, read_apart=tables, known_labels=frozenset(map(label_key, labels)))
        listing = list_photos(source)
        readings.append(Reading(path, listing.layout, listing.how, source.ignored, source.start, source.notes))
        used |= source.options_used
        if not listing.entries:
            raise TraitshotError(
                f"There are no images in {path}{_left_out(readings[-1:])}. Put JPEG or PNG files in a folder per class."
            )
        start = source.start if len(paths) > 1 else None
        found.append(_with_tests(rows_of(listing.entries, path, start)).assign(source=number))
        empty.append(rows_of(listing.empty_classes, path, start))
        for photo, files in source.masks.items():
            masks[str(start / photo) if start else photo] = [source.root / file for file in files]
        labels |= set(found[-1]["label"].unique())
    origin = " with ".join(map(str, paths))
    for name in ("pattern", "path_column", "label_column", "group_column"):
        if paths and (given := getattr(options, name)) and name not in used:
            cause = "fits no photo" if name == "pattern" else "heads no column of a table"
            raise TraitshotError(
                f"The {name.replace('_', ' ')} {given!r} {cause} in {origin}. Mend it, or leave it out."
            )
    refuse_near_twins(sorted(labels), origin)
    if require_labels and not any(labels):
        raise TraitshotError(
            f"No image in {origin} has a label{_left_out(readings)}. Put them in a sub-folder for each class, "
            "or give a table of path and label as the data."
            + "".join(f" {note}" for own in readings for note in own.notes)
        )
    index = _screened(
        pd.concat(found, ignore_index=True),
        reader_of(paths),
        pd.concat(empty),
        for_fitting,
        lazily,
        options.multi_label,
        near_copies,
    )
    return replace(index, readings=readings, masks=masks)


def reader_of(paths: Sequence[Path]) -> DataReader:
    """One data path's photos go by their paths from it, and several paths' photos by absolute paths."""
    return DataReader(paths[0] if len(paths) == 1 else Path())


def announced(index: Index) -> Index:
    for line in brief_summary(index):
        logger.info(line)
    return index


def rows_of(entries: Sequence[Entry], data: Path, start: Path | None = None) -> pd.DataFrame:
    """The entries as a table. With `start`, their paths are made absolute."""
    if start:
        entries = [entry._replace(path=str(start / entry.path)) for entry in entries]
    try:
        rows = pd.DataFrame([entry[: len(TEXT)] for entry in entries], columns=TEXT, dtype=str)
        return rows.assign(box=pd.Series([entry.box for entry in entries], dtype=object))
    except UnicodeEncodeError as error:
        raise TraitshotError(f"The name {error.object!a} in {data} is not UTF-8. Rename it.") from error


def _with_tests(rows: pd.DataFrame) -> pd.DataFrame:
    """Where no test photo has a label, the validation split takes the test split's place."""
    has_tests = ((rows["split"] == "test") & (rows["label"] != "")).any()
    return rows if has_tests else rows.assign(split=rows["split"].replace("val", "test"))


def _screened(
    rows: pd.DataFrame,
    read: Callable[[str], bytes],
    empty_classes: pd.DataFrame,
    for_fitting: bool,
    lazily: bool,
    multi_label: bool,
    near_copies: bool = True,
) -> Index:
    is_unlabelled = (rows["label"] == "") & (rows["reason"] == "")
    photos = rows[~is_unlabelled].drop_duplicates(["source", "path", "label", "split"])
    checked = with_verdicts(photos, read, lazily)
    sound = checked[checked["reason"] == ""]
    if not multi_label:
        label_sets.refuse_shared_photos(sound)
    sound = sound.assign(**{name: _last_given(sound, name) for name in ("group", "pile")})
    readable, changed = corrected(label_sets.united(sound) if multi_label else sound)
    kept, repeated = without_repeats(readable)
    skipped = pd.concat([checked[checked["reason"] != ""], repeated])
    if kept.empty and (skipped["label"] != "").any():
        raise unusable("No usable image is left", skipped)
    if for_fitting and not kept.empty:
        dropped = pd.concat([skipped, empty_classes], ignore_index=True)
        require_every_class(*map(label_sets.one_row_a_label, (kept, dropped)))
    unlabelled = rows[is_unlabelled & ~rows["path"].isin(checked["path"])].drop_duplicates("path")
    images = _sorted(kept, ["path", "label", "split", "digest", "picture", "group", "pile"])
    images, leaked = with_groups(images, read, near_copies)
    return Index(
        label_sets.with_labels(images) if multi_label else images,
        _sorted(skipped, ["path", "label", "reason"]),
        unlabelled[["path", "split", "group"]].sort_values("path", ignore_index=True),
        leaked,
        placed(_marks_of(kept, rows, sound), read),
        read,
        changed,
    )


def _last_given(rows: pd.DataFrame, column: str) -> pd.Series:
    """A correction keeps what an earlier source said of the picture, unless it says otherwise."""
    return rows[column].mask(rows[column] == "").groupby(rows["picture"]).ffill().fillna("")


def _marks_of(kept: pd.DataFrame, rows: pd.DataFrame, checked: pd.DataFrame) -> pd.DataFrame:
    """The marks of the labels that the `kept` pictures have, from the last source that marks each."""
    pictures = checked[["path", "picture"]].drop_duplicates()
    marks = rows.loc[rows["box"].notna(), ["path", "label", "source", "box"]].merge(pictures, on="path")
    latest = marks[marks["source"] == marks.groupby("picture")["source"].transform("max")].drop(columns="path")
    return label_sets.one_row_a_label(kept[["path", "label", "picture"]]).merge(latest, on=["picture", "label"])


def _left_out(readings: Sequence[Reading]) -> str:
    kinds = dict.fromkeys(kind for reading in readings for kind in reading.ignored)
    return f" (ignored: {', '.join(kinds)})" if kinds else ""


def _sorted(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    return rows[columns].astype(str).sort_values(["label", "path", *columns[2:]], ignore_index=True)
