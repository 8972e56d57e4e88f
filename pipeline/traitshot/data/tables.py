"""Reading tables as spreadsheets save them, and writing tables that are safe to open in one."""

import csv
import io
import json
import math
import re
import sys
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from traitshot.core.errors import TraitshotError, first_line, some
from traitshot.core.files import replacing
from traitshot.core.text import printable

SUFFIXES = (".csv", ".tsv", ".parquet", ".jsonl")
WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
SEPARATORS = ",\t;|"
HEADER_WITHIN_ROWS = 50

# A leading apostrophe keeps a formula as text. Cells that already have one get another, so it can be undone.
FORMULA = re.compile(r"'*\s*[=+\-@]")

Columns = Mapping[str, Sequence[str]]
Row = tuple[int, list[str]]  # its line in the file, and its cells


def read_table(path: Path, columns: Columns, optional: Collection[str] = ()) -> pd.DataFrame:
    """The wanted columns as trimmed text, under their canonical names, without empty rows.

    `columns` maps each canonical name to the other headers that may stand for it. Case, spaces and
    punctuation in a header do not matter. An `optional` column that the file lacks comes back as "".
    """
    required = [name for name in columns if name not in optional]
    rows = _rows_of(path, columns)
    header = _find_header(path, rows, columns, required)
    places = {name: _place_of(path, name, found, header) for name, found in _matches(header, columns).items()}
    records = []
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise TraitshotError(
                f"{path}, line {line}: {some(filter(None, cells[len(header) :]))} has no header. "
                "Put quotes around a value that holds the separator, or name the column."
            )
        record = {name: cells[place] for name, place in places.items() if place < len(cells)}
        if any(record.values()) and cells[: len(header)] != header:
            records.append([record.get(name, "") for name in columns])
    return pd.DataFrame(records, columns=list(columns), dtype=str)


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write the format that the suffix names. The same table always gives the same bytes."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise TraitshotError(f"Cannot write {path}: unknown format. End the name in one of {some(SUFFIXES)}.")
    with replacing(path) as scratch:
        if suffix == ".parquet":
            table.to_parquet(scratch, index=False)
        else:
            text = _to_jsonl(table) if suffix == ".jsonl" else to_csv(table, "\t" if suffix == ".tsv" else ",")
            scratch.write_bytes(text.encode())


def print_table(table: pd.DataFrame) -> None:
    """The table as CSV on standard output: UTF-8 with plain line ends, whatever the console's code page."""
    text = to_csv(table)
    sys.stdout.flush()
    sys.stdout.buffer.write((printable(text) if sys.stdout.isatty() else text).encode())
    sys.stdout.buffer.flush()


def to_csv(table: pd.DataFrame, separator: str = ",") -> str:
    """The table as CSV text, in which no text cell runs as a formula."""
    safe = table.rename(columns=_escape)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].map(_escape)
    return safe.to_csv(index=False, sep=separator, lineterminator="\n")


def plain(text: str) -> str:
    """Only the letters and digits, in lower case: how headers and keywords are compared."""
    return "".join(filter(str.isalnum, text.casefold()))


def cell_text(value: object) -> str:
    """A typed cell as text. pandas saves whole numbers as floats if their column has a gap, so 3.0 is "3"."""
    if isinstance(value, float):
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    return "" if value is None else str(value)


def composed(text: str) -> str:
    """macOS writes accents in file names as separate characters, and a keyboard does not."""
    return unicodedata.normalize("NFC", text)


def _to_jsonl(table: pd.DataFrame) -> str:
    records = pa.Table.from_pandas(table, preserve_index=False).to_pylist()
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def _escape(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def _unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def _rows_of(path: Path, columns: Columns) -> Iterator[Row]:
    suffix = path.suffix.lower()
    if suffix in WORKBOOKS:
        raise TraitshotError(f"{path} is a workbook. Save the sheet as 'CSV UTF-8' and give that file.")
    try:
        if suffix == ".parquet":
            return _record_rows(pq.read_table(path).to_pylist())
        text = path.read_text(encoding="utf-8-sig")
        if suffix == ".jsonl":
            return _record_rows([dict(json.loads(line)) for line in text.split("\n") if line.strip()])
    except UnicodeDecodeError as error:
        raise TraitshotError(f"{path} is not UTF-8 text. Save it again as 'CSV UTF-8'.") from error
    except FileNotFoundError as error:
        raise TraitshotError(f"{path} does not exist. Check the path.") from error
    except (OSError, ValueError, TypeError) as error:
        raise TraitshotError(f"Cannot read {path} as a table: {first_line(error)}. Check the file.") from error
    return _text_rows(path, text, max(SEPARATORS, key=lambda separator: _fit_of(separator, text, columns)))


def _record_rows(records: list[dict[str, object]]) -> Iterator[Row]:
    header = list(dict.fromkeys(name for record in records for name in record))
    yield 0, header
    for line, record in enumerate(records, 1):
        yield line, [cell_text(record.get(name)).strip() for name in header]


def _fit_of(separator: str, text: str, columns: Columns) -> int:
    """The most wanted headers that this separator finds in one of the first lines."""
    lines = islice(io.StringIO(text), HEADER_WITHIN_ROWS)
    return max((len(_matches(line.split(separator), columns)) for line in lines), default=0)


def _text_rows(path: Path, text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, [_unescape(cell.strip()).strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise TraitshotError(f"{path}, line {line}: {error}. Look for a quote that is not closed.") from error


def _matches(cells: list[str], columns: Columns) -> dict[str, list[int]]:
    """Where each wanted column stands, if these cells are the header. Its own name beats other spellings."""
    headers = [plain(cell) for cell in cells]
    found = {}
    for name, spellings in columns.items():
        accepted = {plain(name)} if plain(name) in headers else set(map(plain, spellings))
        if places := [place for place, header in enumerate(headers) if header in accepted]:
            found[name] = places
    return found


def _find_header(path: Path, rows: Iterator[Row], columns: Columns, required: list[str]) -> list[str]:
    """Consume `rows` up to the first that holds every required header."""
    seen = []
    for _, cells in islice(rows, HEADER_WITHIN_ROWS):
        if _matches(cells, columns).keys() >= set(required):
            return cells[: max(place for place, cell in enumerate(cells) if cell) + 1]
        if any(cells):
            seen.append(cells)
    if not seen:
        raise TraitshotError(f"{path} is empty. It needs the columns {some(required)}.")
    closest = max(seen, key=lambda cells: len(_matches(cells, columns)))
    missing = [name for name in required if name not in _matches(closest, columns)]
    raise TraitshotError(
        f"{path} has no column {some(missing)}; its header seems to be {some(closest)}. "
        f"Give it a header row with {some(required)}."
    )


def _place_of(path: Path, name: str, places: list[int], header: list[str]) -> int:
    if len(places) > 1:
        rivals = some(header[place] for place in places)
        raise TraitshotError(f"{path}: the columns {rivals} could each be {name!r}. Give only one that name.")
    return places[0]
