"""Images stored inside Parquet files, each addressed as `file.parquet#row`."""

import re
import threading
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from traitshot.core.errors import TraitshotError, first_line
from traitshot.data.images import UnreadableImage, read_image_file

ROW_PATH = re.compile(r"(.+\.parquet)#(\d+)")
CACHE_BYTES = 512 * 2**20


def row_path(file: str, row: int) -> str:
    return f"{file}#{row}"


def file_of(path: str) -> str:
    """The file that holds the image at this path."""
    return row[1] if (row := ROW_PATH.fullmatch(path)) else path


@contextmanager
def open_parquet(file: Path) -> Iterator[pq.ParquetFile]:
    """Opening reads only the footer, so damage may also show within the block. The error names the file."""
    try:
        with pq.ParquetFile(file) as parquet:
            yield parquet
    except (OSError, pa.ArrowException) as error:
        raise TraitshotError(
            f"Cannot read {file} as Parquet: {first_line(error)}. Copy or download it again."
        ) from error


def image_column(schema: pa.Schema) -> str | None:
    """The first column of encoded images: Hugging Face's struct of `bytes` and `path`, or plain bytes."""
    for field in schema:
        is_struct = pa.types.is_struct(field.type) and field.type.get_field_index("bytes") >= 0
        is_bytes = field.type in (pa.binary(), pa.large_binary(), pa.binary_view())
        if is_struct or (is_bytes and field.name in ("image", "img")):
            return str(field.name)
    return None


class ParquetImages:
    """Reads rows in any order, from any thread. It keeps the latest row groups, up to `CACHE_BYTES`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._starts: dict[Path, list[int]] = {}
        self._groups: OrderedDict[tuple[Path, int], pa.ChunkedArray] = OrderedDict()

    def read(self, file: Path, row: int) -> bytes:
        with self._lock:
            starts = self._starts_of(file)
            if row >= starts[-1]:
                raise UnreadableImage(f"the file has only {starts[-1]} rows")
            group = bisect_right(starts, row) - 1
            cell = self._group(file, group)[row - starts[group]].as_py()
        content = cell["bytes"] if isinstance(cell, dict) else cell
        if content is None and isinstance(cell, dict) and cell.get("path"):  # the image is a file of its own
            places = [folder / cell["path"] for folder in (file.parent, file.parent.parent)]
            return read_image_file(next(filter(Path.exists, places), places[0]))
        if content is None:
            raise UnreadableImage("the row holds no image")
        return bytes(content)

    def _starts_of(self, file: Path) -> list[int]:
        """The first row of each row group, and then the number of rows."""
        if file not in self._starts:
            with open_parquet(file) as parquet:
                footer = parquet.metadata
            sizes = (footer.row_group(group).num_rows for group in range(footer.num_row_groups))
            self._starts[file] = list(accumulate(sizes, initial=0))
        return self._starts[file]

    def _group(self, file: Path, group: int) -> pa.ChunkedArray:
        key = (file, group)
        if key not in self._groups:
            with open_parquet(file) as parquet:
                self._groups[key] = parquet.read_row_group(group, [image_column(parquet.schema_arrow)]).column(0)
            while len(self._groups) > 1 and sum(kept.nbytes for kept in self._groups.values()) > CACHE_BYTES:
                self._groups.popitem(last=False)
        self._groups.move_to_end(key)
        return self._groups[key]
