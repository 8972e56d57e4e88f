"""From a `path` in the index to the image's bytes."""

from pathlib import Path
from typing import Any

from traitshot.data.archives import on_disk
from traitshot.data.images import read_image_file
from traitshot.data.layouts.entry import root_of
from traitshot.data.parquet import ROW_PATH, ParquetImages


class DataReader:
    """Reads any layout, from any thread or process. It opens nothing until it is asked for an image."""

    def __init__(self, data: Path) -> None:
        self.root, self._rows = root_of(data).absolute(), ParquetImages()

    def __call__(self, path: str) -> bytes:
        row = ROW_PATH.fullmatch(path)
        file = on_disk(self.root / (row[1] if row else path))
        return self._rows.read(file, int(row[2])) if row else read_image_file(file)

    def __reduce__(self) -> tuple[Any, ...]:
        return DataReader, (self.root,)
