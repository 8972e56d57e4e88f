"""Data paths read for other ends than one index: several as one, a pool without labels, and the files behind one."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from traitshot.config.data import AUTO, ReadingOptions
from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError, some
from traitshot.core.store import key_of
from traitshot.data.archives import on_disk
from traitshot.data.index import Index, announced, build_index, reader_of, rows_of
from traitshot.data.layouts import list_photos
from traitshot.data.layouts.source import MASKS, Source
from traitshot.data.names import HELD_OUT
from traitshot.data.parquet import file_of
from traitshot.data.reader import DataReader
from traitshot.data.screening import with_verdicts


def index_sources(
    sources: Sequence[Path], options: ReadingOptions = AUTO, *, require_labels: bool = True, lazily: bool = False
) -> tuple[Index, DataReader]:
    """One index of all the sources. A later label corrects an earlier one of the same picture, wherever its file is."""
    index = build_index(sources, options, require_labels=require_labels, lazily=lazily)
    return announced(index), reader_of(sources)


def listed_photos(sources: Sequence[Path], options: ReadingOptions = AUTO) -> tuple[pd.DataFrame, DataReader]:
    """The photos outside any held-out split, unopened: `path` and its `source`, both absolute, and `group`."""
    return _listed(sources, options)[0][["path", "source", "group"]], DataReader(Path())


def _listed(sources: Sequence[Path], options: ReadingOptions) -> tuple[pd.DataFrame, dict[str, int]]:
    opened = [Source(path, options.model_copy(update={"layout": "auto"}), needs_labels=False) for path in sources]
    listed = [
        rows_of(list_photos(own).entries, own.path, own.start).assign(source=str(own.path.absolute())) for own in opened
    ]
    rows = pd.concat(listed, ignore_index=True)
    held_out = set(rows.loc[rows["split"].isin(HELD_OUT), "path"])
    masks = sum(len(source.ignored.get(MASKS, ())) for source in opened)
    photos = rows[~rows["path"].isin(held_out)].drop_duplicates("path", ignore_index=True)
    return photos, {"in a test or validation split": len(held_out), MASKS: masks}


def unlabelled_photos(
    sources: Sequence[Path], options: ReadingOptions = AUTO, *, most: int | None = None
) -> tuple[pd.DataFrame, DataReader]:
    """The `listed_photos` that are readable and distinct, with `digest` and `picture`.

    No more than `most` are opened. They are chosen by a hash of their files' names.
    """
    (rows, left_out), read = _listed(sources, options), DataReader(Path())
    if most is not None:
        rows = rows.loc[
            rows["path"].map(lambda path: key_of(Path(path).name)).sort_values(kind="stable").index[:most]
        ].sort_index()
    checked = with_verdicts(rows, read)
    unreadable = checked[checked["reason"] != ""]
    photos = checked.drop(unreadable.index).drop_duplicates("picture", ignore_index=True)
    left_out |= {"unreadable": len(unreadable), "repeated": len(checked) - len(unreadable) - len(photos)}
    causes = ", ".join(f"{count} {kind}" for kind, count in left_out.items() if count)
    if photos.empty:
        raise TraitshotError(f"There is no usable photo in {some(sources)}{causes and f' ({causes})'}. Give others.")
    if causes:
        logger.info(f"Left out of the unlabelled photos: {causes}.")
    return photos[["path", "digest", "picture", "group", "source"]], read


def data_files(data: Path, options: ReadingOptions = AUTO) -> list[Path]:
    """Every file that reading `data` depends on, sorted. No photo is opened, and some may not exist.

    A fault in the data is left for the index to report.
    """
    if data.suffix.lower() == ".zip" and data.is_file():
        return [data]
    source = Source(data, options, opens_photos=False)
    paths = {*source.contents.images, *source.contents.others} if data.is_dir() else {data.name}
    with suppress(TraitshotError):
        paths |= {file_of(entry.path) for entry in list_photos(source).entries}
    return [on_disk(source.root / path) for path in sorted(paths)]
