"""Reading tables as spreadsheets save them, and writing tables that are safe to open in one."""

import json
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa

from traitshot.core.errors import TraitshotError, some
from traitshot.core.files import replacing
from traitshot.core.text import printable
from traitshot.data.names import plain
from traitshot.data.sheets import FORMULA, HEADER_WITHIN_ROWS, Row, rows_of

SUFFIXES = (".csv", ".tsv", ".parquet", ".jsonl")
CONTROL_CHARACTERS = r"[\x00-\x1f]"

Columns = Mapping[str, Sequence[str]]


def read_table(path: Path, columns: Columns, optional: Collection[str] = ()) -> pd.DataFrame:
    """The wanted columns as trimmed text, under their canonical names, without empty rows.

    `columns` maps each canonical name to the other headers that may stand for it. Case, spaces and
    punctuation in a header do not matter. An `optional` column that the file lacks comes back as "".
    """
    rows = rows_of(path, lambda cells: len(matches(cells, columns)))
    header = _find_header(path, rows, columns, [name for name in columns if name not in optional])
    body = table_body(path, header, rows)
    places = {name: place_of(path, name, found, header) for name, found in matches(header, columns).items()}
    table = pd.DataFrame({name: body[places[name]] if name in places else "" for name in columns}, body.index)
    return table[(table != "").any(axis=1)].astype(str).reset_index(drop=True)


def table_body(path: Path, header: list[str], rows: Iterator[Row]) -> pd.DataFrame:
    """The rows below a header, indexed by line. Columns go by their places, because headers may repeat."""
    width = max(place for place, cell in enumerate(header) if cell) + 1
    lines, records = [], []
    for line, cells in rows:
        if any(cells[width:]):
            raise TraitshotError(
                f"{path}, line {line}: {some(filter(None, cells[width:]))} has no header. "
                "Put quotes around a value that holds the separator, or name the column."
            )
        if any(cells) and cells[:width] != header[:width]:
            lines.append(line)
            records.append(tuple(cells[:width]) + ("",) * (width - len(cells)))
    return pd.DataFrame(records, lines, range(width), dtype=str)


def matches(cells: list[str], columns: Columns) -> dict[str, list[int]]:
    """Where each wanted column stands, if these cells are the header. Its own name beats other spellings."""
    headers = [plain(cell) for cell in cells]
    found = {}
    for name, spellings in columns.items():
        accepted = {plain(name)} if plain(name) in headers else set(map(plain, spellings))
        if places := [place for place, header in enumerate(headers) if header in accepted]:
            found[name] = places
    return found


def place_of(
    path: Path, name: str, places: list[int], header: list[str], remedy: str = "Give only one that name"
) -> int:
    """The one place of a column. It is an error if there are several."""
    if len(places) > 1:
        rivals = some(header[place] for place in places)
        raise TraitshotError(f"{path}: the columns {rivals} could each be {name!r}. {remedy}.")
    return places[0]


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
    text = to_csv(table.replace(CONTROL_CHARACTERS, " ", regex=True))  # first, as they may hide a formula
    sys.stdout.flush()
    sys.stdout.buffer.write(printable(text).encode())
    sys.stdout.buffer.flush()


def to_csv(table: pd.DataFrame, separator: str = ",") -> str:
    """The table as CSV text, in which no text cell runs as a formula."""
    safe = table.rename(columns=_escape)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].map(_escape)
    return safe.to_csv(index=False, sep=separator, lineterminator="\n")


def _to_jsonl(table: pd.DataFrame) -> str:
    records = pa.Table.from_pandas(table, preserve_index=False).to_pylist()
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def _escape(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def _find_header(path: Path, rows: Iterator[Row], columns: Columns, required: list[str]) -> list[str]:
    """Consume `rows` up to the first that holds every required header."""
    seen = []
    for _, cells in islice(rows, HEADER_WITHIN_ROWS):
        if matches(cells, columns).keys() >= set(required):
            return cells
        if any(cells):
            seen.append(cells)
    if not seen:
        raise TraitshotError(f"{path} is empty. It needs the columns {some(required)}.")
    closest = max(seen, key=lambda cells: len(matches(cells, columns)))
    missing = [name for name in required if name not in matches(closest, columns)]
    raise TraitshotError(
        f"{path} has no column {some(missing)}; its header seems to be {some(closest)}. "
        f"Give it a header row with {some(required)}."
    )
