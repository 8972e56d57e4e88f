"""The rows of a table file as text cells, whichever format holds them."""

import csv
import io
import json
import math
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from traitshot.core.errors import TraitshotError, first_line, some
from traitshot.core.parsing import parse_json

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".json")
WORKBOOKS = (".xlsx", ".xlsm")
OTHER_WORKBOOKS = (".xls", ".ods", ".numbers")
SEPARATORS = ",\t;|"
PAIR_HEADER = ["path", "value"]
HEADER_WITHIN_ROWS = 50
MAX_ROWS = 2_000_000
MAX_TEXT_BYTES = 256 * 2**20

# A leading apostrophe keeps a formula as text. Cells that already have one get another, so it can be undone.
FORMULA = re.compile(r"'*\s*[=+\-@]")

Row = tuple[int, list[str]]  # its line in the file, and its cells
Score = Callable[[list[str]], int]  # how many of a row's cells are what the caller looks for


def rows_of(path: Path, score: Score) -> Iterator[Row]:
    """Every row, trimmed. `score` decides between separators, and between a workbook's sheets."""
    suffix = path.suffix.lower()
    if suffix in OTHER_WORKBOOKS:
        raise TraitshotError(f"Cannot read {path}. Save the sheet as .xlsx or 'CSV UTF-8', and give that file.")
    try:
        if suffix in WORKBOOKS:
            yield from _workbook_rows(path, score)
        elif suffix == ".parquet":
            yield from _parquet_rows(path)
        elif suffix in (".json", ".jsonl"):
            yield from record_rows(read_records(path))
        else:
            yield from _text_rows(path, score)
    except FileNotFoundError as error:
        raise TraitshotError(f"{path} does not exist. Check the path.") from error
    except (TraitshotError, MemoryError):
        raise
    except Exception as error:  # a damaged workbook raises nearly every type
        raise _unreadable(path, error) from error


def read_records(path: Path) -> list[dict[str, Any]]:
    """The objects of a JSON list or of JSON Lines, or one for each pair of `{"1.jpg": "cat", ...}`."""
    text = text_of(path)
    try:
        is_lines = path.suffix.lower() == ".jsonl"
        records = [parse_json(line) for line in text.split("\n") if line.strip()] if is_lines else parse_json(text)
        if isinstance(records, dict) and all(map(_is_label, records, records.values())):
            records = [dict(zip(PAIR_HEADER, pair, strict=True)) for pair in records.items()]
        if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
            raise ValueError('it is not a list of records such as {"path": "1.jpg", "label": "cat"}')
    except ValueError as error:
        raise _unreadable(path, error) from error
    return records


def _is_label(key: str, value: object) -> bool:
    return not isinstance(value, dict) and (not isinstance(value, list) or "." in key)


def record_rows(records: list[dict[str, Any]]) -> Iterator[Row]:
    header = list(dict.fromkeys(name for record in records for name in record))
    yield 0, header
    for line, record in enumerate(records, 1):
        yield line, [cell_text(record.get(name)).strip() for name in header]


def cell_text(value: object) -> str:
    """A typed cell as text. pandas saves whole numbers as floats if their column has a gap, so 3.0 is "3"."""
    if isinstance(value, float):
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value)


def text_of(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise TraitshotError(f"{path} is larger than the limit of {MAX_TEXT_BYTES // 2**20} MB. Use a part of it.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise TraitshotError(f"{path} is not UTF-8 text. Save it again with the encoding 'CSV UTF-8'.") from error
    _require_few_rows(path, text.count("\n") - 1)
    return text


def _text_rows(path: Path, score: Score) -> Iterator[Row]:
    text = text_of(path)
    lines = text[: 2**20].split("\n", HEADER_WITHIN_ROWS)[:HEADER_WITHIN_ROWS]

    def fit(separator: str) -> tuple[int, int]:
        rows = ([cell.strip(' "') for cell in line.split(separator)] for line in lines)
        return max((found, len(cells) * bool(found)) for cells in rows for found in [score(cells)])

    reader = csv.reader(io.StringIO(text), delimiter=max(SEPARATORS, key=fit), skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if not (cells and cells[0].startswith("```")):  # the fence around a table that was copied from a chat
                yield line, [_unescaped(cell.strip()) for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise TraitshotError(f"{path}, line {line}: {error}. Look for a quote that is not closed.") from error


def _unescaped(cell: str) -> str:
    return cell[1:].strip() if cell.startswith("'") and FORMULA.match(cell) else cell


def _parquet_rows(path: Path) -> Iterator[Row]:
    with pq.ParquetFile(path) as parquet:
        _require_few_rows(path, parquet.metadata.num_rows)
        yield 0, parquet.schema_arrow.names
        yield from _cells(record.values() for batch in parquet.iter_batches(4096) for record in batch.to_pylist())


def _workbook_rows(path: Path, score: Score) -> Iterator[Row]:
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which are not read
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook:
        fits = {}
        for sheet in (sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"):
            sheet.reset_dimensions()  # some programs record them wrongly
            start = islice(_cells(sheet.values), HEADER_WITHIN_ROWS)
            fits[sheet] = max((score(cells) for _, cells in start), default=0)
        best = [sheet for sheet, fit in fits.items() if fit == max(fits.values())]
        if len(best) > 1 and fits[best[0]]:
            raise TraitshotError(f"{path} has a table on each of the sheets {some(s.title for s in best)}. Keep one.")
        merged, filled = _merged_down(best[0]), dict[int, tuple[int, str]]()
        for line, cells in _cells(best[0].values):
            _require_few_rows(path, line - 1)
            filled |= {at: (end, "".join(cells[at : at + 1])) for at, end in merged.get(line, [])}
            for at, (end, cell) in filled.items():
                if line <= end:
                    cells += [""] * (at + 1 - len(cells))
                    cells[at] = cell
            yield line, cells


def _merged_down(sheet: Any) -> dict[int, list[tuple[int, int]]]:
    """For each line, the cells that start there and span several lines: their places and their last lines."""
    from openpyxl.utils import range_boundaries

    merged = defaultdict(list)
    with sheet._get_source() as xml:  # a sheet that is read row by row does not tell
        for cells in re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', xml.read(MAX_TEXT_BYTES)):
            left, top, _, bottom = range_boundaries(cells.decode())
            merged[top].append((left - 1, bottom))
    return merged


def _cells(rows: Iterable[Iterable[object]]) -> Iterator[Row]:
    return enumerate(([cell_text(value).strip() for value in row] for row in rows), 1)


def _require_few_rows(path: Path, rows: int) -> None:
    if rows > MAX_ROWS:
        raise TraitshotError(f"{path} has more than the limit of {MAX_ROWS:,} rows. Use a part of it.")


def _unreadable(path: Path, error: Exception) -> TraitshotError:
    return TraitshotError(f"Cannot read {path} as a table: {first_line(error)}. Mend it, or exclude it.")
