"""The table that `predict` writes, and how to tell it from a table that holds someone's work."""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from traitshot.data.tables import read_table
from traitshot.model.locating import COLUMNS
from traitshot.model.model import Model
from traitshot.model.prediction import UNKNOWN, names_of

HEADER = re.compile(r"path,label,confidence(,label_\d+,confidence_\d+)*(,p\(.*\))?,name(,unknown)?,error")
FIRST_ROW: dict[str, Callable[[Path], pd.DataFrame]] = {
    ".csv": lambda path: pd.read_csv(path, nrows=0),
    ".tsv": lambda path: pd.read_csv(path, nrows=0, sep="\t"),
    ".jsonl": lambda path: pd.read_json(path, nrows=1, lines=True),
    ".parquet": pd.read_parquet,
}


def lists_finds(path: Path) -> bool:
    """Whether the file has exactly `locate`'s columns."""
    return list(FIRST_ROW[path.suffix.lower()](path).columns) == COLUMNS


def is_untouched(path: Path, model: Model) -> bool:
    """Whether the file has exactly `predict`'s columns, and no label that someone has filled in or corrected.

    A corrected label shows because the readable name beside it is still that of the model's answer.
    """
    if not HEADER.fullmatch(",".join(map(str, FIRST_ROW[path.suffix.lower()](path).columns))):
        return False
    table = read_table(path, dict.fromkeys(["path", "label", "confidence", "name"], ()))
    if model.multi_label:
        return bool((table["name"].replace("", UNKNOWN) == names_of(model, table["label"])).all())
    names = [entry.name for entry in model.manifest.classes]
    as_written = pd.MultiIndex.from_frame(table[["label", "name"]]).isin(list(zip(model.labels, names, strict=True)))
    corrected = table["name"].isin(names) & ~as_written
    filled_in = (table["label"] != "") & (table["confidence"] == "")
    return not (corrected | filled_in).any()
