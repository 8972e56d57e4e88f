"""From a `path` in the index to the image's bytes."""

from collections.abc import Callable
from pathlib import Path

from traitshot.data.layouts.entry import root_of
from traitshot.data.parquet import ROW_PATH, ParquetImages


def open_data(data: Path) -> Callable[[str], bytes]:
    """A thread-safe reader for any layout. It opens nothing until it is asked for an image."""
    root = root_of(data)
    rows = ParquetImages()

    def read(path: str) -> bytes:
        row = ROW_PATH.fullmatch(path)
        return rows.read(root / row[1], int(row[2])) if row else (root / path).read_bytes()

    return read
