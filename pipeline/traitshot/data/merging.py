"""Data paths read for other ends than one index: several as one, a pool without labels, and the files behind one."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from traitshot.config.data import AUTO, ReadingOptions
from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError, some
from traitshot.data.index import Index, announced, build_index, reader_of, rows_of
from traitshot.data.layouts import list_photos
from traitshot.data.layouts.source import MASKS, Source
from traitshot.data.names import HELD_OUT
from traitshot.data.parquet import file_of
from traitshot.data.reader import DataReader
from traitshot.data.screening import with_verdicts


def index_sources(
    sources: Sequence[Path],
    options: ReadingOptions = AUTO,
    *,
    require_labels: bool = True,
    lazily: bool = False,
    **given: object,
) -> tuple[Index, DataReader]:
    """One index of all the sources. A later label corrects an earlier one of the same picture, wherever its file is."""
    index = build_index(sources, options.model_copy(update=given), require_labels=require_labels, lazily=lazily)
    return announced(index), reader_of(sources)


def unlabelled_photos(
    sources: Sequence[Path], options: ReadingOptions = AUTO, **given: object
) -> tuple[pd.DataFrame, DataReader]:
    """The readable, distinct photos outside any held-out split: `path` (absolute), `digest, picture, group`."""
    opened = [
        Source(path, options.model_copy(update=given | {"layout": "auto"}), needs_labels=False) for path in sources
    ]
    listed = [rows_of(list_photos(source).entries, source.path, source.root.absolute()) for source in opened]
    rows, read = pd.concat(listed, ignore_index=True), DataReader(Path())
    held_out = set(rows.loc[rows["split"].isin(HELD_OUT), "path"])
    checked = with_verdicts(rows[~rows["path"].isin(held_out)].drop_duplicates("path"), read)
    unreadable = checked[checked["reason"] != ""]
    photos = checked.drop(unreadable.index).drop_duplicates("picture", ignore_index=True)
    left_out = {
        "in a test or validation split": len(held_out),
        "unreadable": len(unreadable),
        "repeated": len(checked) - len(unreadable) - len(photos),
        **{kind: len(paths) for source in opened for kind, paths in source.ignored.items() if kind == MASKS},
    }
    causes = ", ".join(f"{count} {kind}" for kind, count in left_out.items() if count)
    if photos.empty:
        raise TraitshotError(f"There is no usable photo in {some(sources)}{causes and f' ({causes})'}. Give others.")
    if causes:
        logger.info(f"Left out of the unlabelled photos: {causes}.")
    return photos[["path", "digest", "picture", "group"]], read


def data_files(data: Path, options: ReadingOptions = AUTO) -> list[Path]:
    """Every file that reading `data` depends on, sorted. No photo is opened, and some may not exist.

    A fault in the data is left for the index to report.
    """
    source = Source(data, options, opens_photos=False)
    paths = {*source.contents.images, *source.contents.others} if data.is_dir() else {data.name}
    with suppress(TraitshotError):
        paths |= {file_of(entry.path) for entry in list_photos(source).entries}
    return [source.root / path for path in sorted(paths)]
