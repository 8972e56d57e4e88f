"""The columns of a table that mark a box or a point."""

import re
from pathlib import Path

import pandas as pd

from traitshot.core.errors import TraitshotError, some
from traitshot.data.layouts.entry import Box
from traitshot.data.names import plain

CORNERS = ("x0 y0 x1 y1", "xmin ymin xmax ymax", "x1 y1 x2 y2", "left top right bottom")
CORNER_AND_SIZE = ("x y w h", "x y width height")
OTHER_FORMS = re.compile("^bbox|^(x|y)cent|^cent(er|re)(x|y)$")  # these differ between tools in order and unit


def box_places(header: list[str], body: pd.DataFrame, taken: set[int | None]) -> list[int]:
    """Four columns for a box, two for a point, or none. `x` and `y` may also be text, or classes with 0 and 1."""
    free = {_role(name): place for place, name in enumerate(header) if place not in taken}
    for names in map(str.split, (*CORNERS, *CORNER_AND_SIZE, "x y")):
        if free.keys() >= set(names):
            places = [free[name] for name in names]
            return places if names[0] != "x" or (_numbers(body[places[:2]]) > 1).any(axis=None) else []
    return []


def boxes_in(file: Path, header: list[str], cells: pd.DataFrame) -> list[Box | None]:
    """Each row's mark, from the columns that `box_places` found."""
    if cells.columns.empty:
        return [None] * len(cells)
    names, numbers = [header[int(place)] for place in cells.columns], _numbers(cells).to_numpy(float, copy=True)
    if _role(names[0]) == "x":
        numbers = numbers[:, [0, 1, 0, 1]] + (numbers[:, [0, 1, 2, 3]] * [0, 0, 1, 1] if len(names) == 4 else 0)
    is_marked = cells.apply(lambda column: column.str.contains(r"[^\D0]")).any(axis=1).to_numpy()  # not `NaN` or 0s
    if (faulty := is_marked & ~(numbers[:, :2] <= numbers[:, 2:]).all(axis=1)).any():
        raise TraitshotError(
            f"{file}, line {cells.index[faulty][0]}: {some(cells[faulty].iloc[0])} under {some(names)} is no mark. "
            "Give plain numbers of pixels, with the top left corner first, or leave them all empty."
        )
    if is_marked.any() and numbers[is_marked].max() <= 1:
        raise TraitshotError(f"{file} has no number above 1 under {some(names)}. Give the marks in pixels.")
    return [Box(*row) if marked else None for row, marked in zip(numbers.tolist(), is_marked, strict=True)]


def unread_marks(header: list[str]) -> list[str]:
    return [name for name in header if OTHER_FORMS.search(plain(name))]


def _role(header: str) -> str:
    return plain(header).removeprefix("bbox")


def _numbers(cells: pd.DataFrame) -> pd.DataFrame:
    """A comma is a decimal sign, but `1,100` may also be a thousand and more, unless another cell shows which."""
    is_decimal = any(re.search(r",(?!\d{3}$)", cell) for cell in cells.to_numpy().flat)
    return cells.apply(lambda own: pd.to_numeric(own.str.replace(",", "." if is_decimal else ","), errors="coerce"))
