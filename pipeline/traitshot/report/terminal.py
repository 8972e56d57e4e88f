"""Tables and heat maps as text. In a pipe or a file, each row keeps to one line."""

import pandas as pd
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from traitshot.core.text import printable, tidy
from traitshot.report.tables import ClusterMatrix

ROWS_SHOWN = 500
ITEMS_SHOWN = 8
UNLIMITED = 100_000
CELL_WIDTH = 8
COLD, HOT = (255, 255, 255), (70, 140, 230)


def show(table: pd.DataFrame) -> None:
    """Texts wrap between words. If the terminal is too narrow even so, the rows run on."""
    grid, console = _grid(), Console()
    cells = [[_text(value) for value in row] for row in table.head(ROWS_SHOWN).itertuples(index=False)]
    columns = [[str(column), *(row[at].plain for row in cells)] for at, column in enumerate(table)]
    widths = _shared_out(columns, console.width - 2 * (len(columns) - 1)) if console.is_terminal else None
    for at, column in enumerate(table):
        numeric = pd.api.types.is_numeric_dtype(table[column])
        grid.add_column(str(column), justify="right" if numeric else "left", width=widths[at] if widths else None)
    for row in cells:
        grid.add_row(*row)
    _print(grid if cells else "No rows.", console, wrap=bool(widths))
    if len(table) > ROWS_SHOWN:
        print(f"The first {ROWS_SHOWN} of {len(table)} rows. Use --class, or --csv for them all.")


def show_heat_map(matrix: ClusterMatrix) -> None:
    """As many clusters at a time as the terminal has room for, each part with their names."""
    console, labels = Console(), list(map(_text, matrix.values.index))
    room = (console.width - max(label.cell_len for label in labels) - 2) // CELL_WIDTH
    step = max(room, 1) if console.is_terminal else len(matrix.values.columns)
    for start in range(0, len(matrix.values.columns), step):
        grid, part = _grid(), slice(start, start + step)
        grid.add_column("label")
        for cluster in matrix.values.columns[part]:
            grid.add_column(f"{cluster} ", justify="right")
        rows = (table.to_numpy()[:, part] for table in (matrix.values, matrix.heat, matrix.ranks))
        for label, *row in zip(labels, *rows, strict=True):
            grid.add_row(label, *(_heated(*cell) for cell in zip(*row, strict=True)))
        _print(grid, console, wrap=False)
        names = (f"{cluster}: {_text(matrix.names[cluster])}" for cluster in matrix.values.columns[part])
        print("", *names, "", sep="\n")
    print(f"Each cell is the class's {matrix.measure} for the cluster. A * marks the clusters that it chose.")


def _shared_out(columns: list[list[str]], room: int) -> list[int] | None:
    """Each column's width, from its longest word up to its longest text. None if the words alone do not fit."""
    ranges = [
        (max(cell_len(word) for text in own for word in text.split()), max(map(cell_len, own))) for own in columns
    ]
    choices = ([max(least, min(most, limit)) for least, most in ranges] for limit in range(room, -1, -1))
    return next((widths for widths in choices if sum(widths) <= room), None)


def _grid() -> Table:
    return Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)


def _print(grid: Table | str, console: Console, wrap: bool) -> None:
    console = console if wrap else Console(width=UNLIMITED)
    with console.capture() as output:
        console.print(grid)
    print(*(line.rstrip() for line in output.get().splitlines()), sep="\n")


def _heated(value: float, heat: float, rank: int) -> Text:
    colour = ",".join(str(round(cold + heat * (hot - cold))) for cold, hot in zip(COLD, HOT, strict=True))
    return Text(f"{value:5.2f}" + ("*" if rank else "\N{NO-BREAK SPACE}"), f"black on rgb({colour})")


def _text(value: object) -> Text:
    if isinstance(value, list):
        value = "; ".join(value[:ITEMS_SHOWN]) + (f"; {len(value) - ITEMS_SHOWN} more" if value[ITEMS_SHOWN:] else "")
    elif value is pd.NA or value != value:
        value = ""
    return Text(printable(tidy(f"{value:.3f}" if isinstance(value, float) else str(value))))
