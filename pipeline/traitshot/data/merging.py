"""Several data paths read as one."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from traitshot.data.checks import Verdict, check_images
from traitshot.data.index import Index, index_data, screen
from traitshot.data.layouts import list_entries
from traitshot.data.layouts.entry import root_of
from traitshot.data.reader import DataReader


def index_sources(
    sources: Sequence[Path], *, layout: str = "auto", exclude: Sequence[str] = (), require_labels: bool = True
) -> tuple[Index, DataReader]:
    """One index of all the sources."""
    if len(sources) == 1:
        index = index_data(sources[0], layout=layout, exclude=exclude, require_labels=require_labels)
        return index, DataReader(sources[0])
    read = DataReader(Path())
    return screen(_rows(sources), read, require_labels=require_labels), read


def unlabelled_photos(sources: Sequence[Path], *, exclude: Sequence[str] = ()) -> tuple[pd.DataFrame, DataReader]:
    """The readable, distinct photos outside any test split: `path` (absolute), `digest` and `picture`."""
    rows, read = _rows(sources), DataReader(Path())
    paths = rows.loc[rows["split"] != "test", "path"].tolist()
    photos = pd.DataFrame(check_images(paths, read), columns=list(Verdict._fields)).assign(path=paths)
    photos = photos[photos["problem"] == ""].drop_duplicates("picture", ignore_index=True)
    return photos[["path", "digest", "picture"]], read


def data_files(data: Path, *, layout: str = "auto", exclude: Sequence[str] = ()) -> list[Path]:
    """Every file that reading `data` depends on, sorted. Some may not exist."""
    files = {root_of(data) / entry.path.partition("#")[0] for entry in list_entries(data)}
    return sorted(files | ({data} if data.is_file() else set()))


def _rows(sources: Sequence[Path]) -> pd.DataFrame:
    return pd.DataFrame(
        entry._replace(path=str(root_of(source).absolute() / entry.path))
        for source in sources
        for entry in list_entries(source)
    )
