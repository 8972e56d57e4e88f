"""`traitshot inspect`: a model's traits or one of the pipeline's tables, for a terminal or a spreadsheet."""

from difflib import get_close_matches
from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from traitshot.core.errors import TraitshotError, some
from traitshot.core.text import folded, printable, tidy
from traitshot.report.tables import VIEWS, descriptions
from traitshot.traits.rows import GENERAL

TRAITS = "traits"
ROWS_SHOWN = 500
ITEMS_SHOWN = 8
WIDEST_LABEL = 22


def inspected(name: str, artifacts: Path, wanted_class: str | None) -> pd.DataFrame:
    def read(table: str) -> pd.DataFrame:
        if not (path := artifacts / f"{table}.parquet").is_file():
            raise TraitshotError(f"There is no {path}. Run `dvc repro` first, or give --artifacts.")
        return pd.read_parquet(path)

    if (view := VIEWS.get(name.lower())) is None:
        raise TraitshotError(f"There is no table {name!r}. Choose one of {some([TRAITS, *VIEWS], len(VIEWS) + 1)}.")
    table = view.make(read)
    if wanted_class is None:
        return table
    if view.owner not in table:
        raise TraitshotError(f"The table {name!r} has no row for a class. Leave out --class.")
    owners = table[view.owner].explode()
    rows = table[owners.isin(_labels_called(wanted_class, read("classes"))).groupby(level=0, sort=False).any()]
    return table[table["label"] == GENERAL] if rows.empty and view.make is descriptions else rows


def model_traits(folder: Path, wanted_class: str | None) -> pd.DataFrame:
    """The traits that a saved model uses, each with its `score` on the training photos."""
    from traitshot.model.model import Model  # the other tables need no torch

    model = Model.load(folder)
    entries = dict(zip(model.labels, model.manifest.classes, strict=True))
    classes = pd.DataFrame({"label": model.labels, "name": [entry.name for entry in entries.values()]})
    labels = model.labels if wanted_class is None else _labels_called(wanted_class, classes)
    rows = [(label, trait.text, trait.score) for label in labels for trait in entries[label].traits]
    return pd.DataFrame(rows, columns=["label", "text", "score"]).astype({"score": float})


def flat(table: pd.DataFrame) -> pd.DataFrame:
    """With each list as one cell of text."""
    return table.map(lambda cell: "; ".join(cell) if isinstance(cell, list) else cell).astype(table.dtypes.to_dict())


def show(table: pd.DataFrame) -> None:
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for column in table:
        if pd.api.types.is_numeric_dtype(table[column]):
            grid.add_column(str(column), justify="right", no_wrap=True)
        else:
            grid.add_column(str(column), overflow="fold", max_width=WIDEST_LABEL if column == "label" else None)
    for row in table.head(ROWS_SHOWN).itertuples(index=False):
        grid.add_row(*(Text(printable(tidy(_cell(value)))) for value in row))
    console = Console()
    console.print(grid if len(table) else "No rows.")
    if len(table) > ROWS_SHOWN:
        console.print(f"The first {ROWS_SHOWN} of {len(table)} rows. Use --class, or --csv for them all.", style="dim")


def _labels_called(wanted: str, classes: pd.DataFrame) -> list[str]:
    if wanted in (labels := classes["label"].tolist()):
        return [wanted]
    matches = (classes[["label", "name"]].map(folded) == folded(wanted)).any(axis=1)
    if not matches.any():
        raise TraitshotError(f"There is no class {wanted!r}. Try {some(get_close_matches(wanted, labels) or labels)}.")
    return classes.loc[matches, "label"].tolist()


def _cell(value: object) -> str:
    if isinstance(value, list):
        return "; ".join(value[:ITEMS_SHOWN]) + (f"; {len(value) - ITEMS_SHOWN} more" if value[ITEMS_SHOWN:] else "")
    if value is pd.NA or value != value:
        return ""
    return f"{value:.3f}" if isinstance(value, float) else str(value)
