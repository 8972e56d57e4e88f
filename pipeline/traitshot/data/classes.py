"""From labels, as the data spells them, to the names that a text encoder and an LLM read."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError, some
from traitshot.data.catalog import CATALOG, published_name, recognise
from traitshot.data.names import composed, label_of
from traitshot.data.tables import read_table

COLUMNS = {
    "label": ("folder", "folder name", "code", "class", "class id", "class code", "id", "wnid"),
    "name": ("class name", "readable name", "display name", "label name"),
}


def class_table(labels: Iterable[str], class_names: Path | None = None, dataset: str = "auto") -> pd.DataFrame:
    """A row per class, sorted by label: `label`, its readable `name`, and the known `dataset` or ""."""
    ordered = sorted(set(labels))
    if len(ordered) < 2:
        raise TraitshotError(f"There is only the class {some(ordered)}. A classifier needs two or more.")
    given = _given_names(class_names, ordered) if class_names else {}
    dataset = _chosen(dataset) if dataset != "auto" else _guessed(ordered, given)
    names = [given.get(label) or published_name(dataset, label) or readable(label) for label in ordered]
    return pd.DataFrame({"label": ordered, "name": names, "dataset": dataset}, dtype=str)


def readable(label: str) -> str:
    """`sea_horse` and `SeaHorse` as two words. A label with spaces is prose already, and keeps `McLaren`."""
    text = composed(label)
    if " " not in text:
        text = "".join(f" {letter}" if _starts_word(text, at) else letter for at, letter in enumerate(text))
    return re.sub(r"[\s_]+", " ", text).strip() or label


def _chosen(dataset: str) -> str:
    if dataset.lower() not in ("none", *CATALOG):
        raise TraitshotError(
            f"There is no known data set {dataset!r}. Use 'auto', 'none' or one of {some(CATALOG, 20)}."
        )
    return "" if dataset.lower() == "none" else dataset.lower()


def _guessed(labels: list[str], names: dict[str, str]) -> str:
    if dataset := recognise(labels) or recognise([names.get(label, label) for label in labels]):
        logger.info(
            f"These are the classes of {dataset}, so its templates and traits are used. If not, set dataset=none."
        )
    return dataset


def _starts_word(text: str, at: int) -> bool:
    """At the capital in `hotDog` and the last one in `USBCable`, but not in `iPhone` or `A300B4`."""
    if at < 2 or not (text[at].isupper() and text[at - 2 : at].isalpha()):
        return False
    return text[at - 1].islower() or (len(after := text[at + 1 : at + 3]) == 2 and after.isalpha() and after.islower())


def _given_names(file: Path, labels: list[str]) -> dict[str, str]:
    """The names that the user's table gives to these labels. Its other rows are ignored."""
    table = read_table(file, COLUMNS).map(label_of)
    table = table[(table["name"] != "") & table["label"].isin(map(label_of, labels))].drop_duplicates()
    if twice := table.loc[table.duplicated("label"), "label"].tolist():
        raise TraitshotError(f"{file} gives more than one name to {some(twice)}. Keep one row for each label.")
    name_of = dict(zip(table["label"], table["name"], strict=True))
    given = {label: name_of[label_of(label)] for label in labels if label_of(label) in name_of}
    if not given:
        raise TraitshotError(f"{file} names none of the classes {some(labels)}. Spell its labels as the data does.")
    if missing := [label for label in labels if label not in given]:
        logger.info(f"{file} has no name for {some(missing)}, so the label serves as the name.")
    return given
