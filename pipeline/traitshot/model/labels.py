"""Labels as a Python caller gives them, which may be numbers, or codes that scikit-learn put in place of names."""

from collections.abc import Collection, Iterable
from itertools import compress
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from traitshot.config.settings import Settings
from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError, some
from traitshot.data.classes import COLUMNS
from traitshot.data.tables import read_table
from traitshot.methods.registry import method_named
from traitshot.model.model import BETWEEN_LABELS
from traitshot.traits.sources.description_file import read_entries


def labelled(paths: list[str], y: Any, groups: Any = None) -> tuple[pd.DataFrame, dict[str, Any]]:
    """A table of `path`, `label` and `group` as text, and each label's own value by its text."""
    if (cells := np.asarray(y, object)).shape[1:2] > (1,) or any(map(pd.api.types.is_list_like, cells.ravel())):
        raise TraitshotError("y has several labels for an image. Give one each, or set multi_label=True.")
    values = _one_each(paths, y, "label")
    table = pd.DataFrame({"path": paths, "label": _texts(values)}, dtype=str)
    table["group"] = "" if groups is None else _texts(_one_each(paths, groups, "group"))
    return table, dict(zip(table["label"], values, strict=True))


def label_sets(
    paths: list[str], y: Any, groups: Any = None, classes: Collection[Any] = ()
) -> tuple[pd.DataFrame, dict[str, Any], bool]:
    """`labelled` where an image has any number of `labels`, and whether `y` is an indicator matrix.

    The matrix's columns are named by its own headers, or else by `classes` or by 0, 1, 2. The values keep their order.
    """
    cells = np.asarray(y.toarray() if hasattr(y, "toarray") else y if hasattr(y, "ndim") else list(y), object)
    is_matrix = cells.ndim == 2 and cells.shape[1] > 1 and (hasattr(y, "ndim") or np.isin(cells, [0, 1]).all())
    if is_matrix:
        values = _plain(getattr(y, "columns", classes if len(classes) else range(cells.shape[1])))
        cells = np.where(pd.isna(cells), 0, cells)
        if len(set(_texts(values))) != cells.shape[1] or not np.isin(cells, [0, 1]).all():
            raise TraitshotError("As a matrix, y needs one column for each class, with 0 or 1 in each cell.")
        rows = [list(compress(values, row)) for row in cells]
    else:
        rows = [_plain(_listed(row)) for row in cells]
        values = [value for row in rows for value in row]
    table, _ = labelled(paths, [""] * len(rows), groups)
    table["labels"] = [tuple(sorted(set(_texts(row)) - {""})) for row in rows]
    return table, {text: value for text, value in zip(_texts(values), values, strict=True) if text}, bool(is_matrix)


def _listed(cell: Any) -> Iterable[Any]:
    if isinstance(cell, str):
        return map(str.strip, cell.split(BETWEEN_LABELS.strip()))
    return cell if pd.api.types.is_list_like(cell) else [cell]


def _plain(values: Iterable[Any]) -> list[Any]:
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def _one_each(paths: list[str], given: Any, kind: str) -> list[Any]:
    values = _plain(np.asarray(given, object).ravel())
    if len(values) != len(paths):
        raise TraitshotError(f"There are {len(paths)} images and {len(values)} {kind}s. Give one {kind} each.")
    return values


def _texts(values: list[Any]) -> list[str]:
    return ["" if pd.isna(value) else str(value) for value in values]


def label_array(labels: list[Any]) -> np.ndarray:
    """Numbers stay numbers beside a class that is known in words alone, whose label is text."""
    return np.array(labels, object if len({isinstance(label, str) for label in labels}) > 1 else None)


def label_order(labels: np.ndarray) -> list[int]:
    """The places of the labels in sorted order, with numbers before text."""
    return sorted(range(len(labels)), key=lambda place: (isinstance(labels[place], str), labels[place]))


def decoded(table: pd.DataFrame, typed: dict[str, Any], settings: Settings) -> tuple[pd.DataFrame, dict[str, Any]]:
    """With the class names back in place, if a scikit-learn wrapper has replaced them by 0, 1, 2."""
    if not _are_codes(typed):
        return table, typed
    listed = [read_table(settings.class_names, COLUMNS)["label"].tolist()] if settings.class_names else []
    listed += [list(filter(None, read_entries(settings.descriptions)))] if settings.descriptions else []
    if labels := _labels_behind_codes(table, listed):
        if labels != list(map(str, range(len(labels)))):
            logger.info(f"The labels 0, 1, … are read as {some(labels)}. To name them otherwise, give class_names.")
        table = table.assign(label=[labels[int(code)] for code in table["label"]])
        return table, {label: code for code, label in enumerate(labels)}
    remedy = (
        "Give class_names a table of label and name whose labels are 0, 1, … (wrappers number them in sorted order)"
    )
    if named := [label for labels in listed for label in labels]:
        raise TraitshotError(
            f"The labels are 0, 1, …, and nothing tells which is which of {some(sorted({*named}))}. {remedy}."
        )
    if not method_named(settings.method).reads_photos:
        raise TraitshotError(f"{settings.method} needs class names, and the labels are 0, 1, … {remedy}.")
    logger.info(f"The labels are 0, 1, …, so no class names help. {remedy}.")
    return table, typed


def for_labels(settings: Settings, typed: dict[str, Any], is_matrix: bool = False) -> Settings:
    """A wrapper has no code for a class without photos, nor a matrix a column, so none is added to them unasked.

    A promised miss rate follows its code to the class's name.
    """
    texts = {str(value): text for text, value in typed.items()}
    promises = (f"{texts.get(label, label)}={rate:.9f}" for label, rate in settings.miss_rates.items())
    settings = settings.model_copy(update={"miss_at_most": tuple(promises)})
    as_given = all(text == str(value) for text, value in typed.items() if text)
    if not is_matrix and (settings.traits.extra_classes != "auto" or as_given):
        return settings
    return settings.model_copy(update={"traits": settings.traits.model_copy(update={"extra_classes": False})})


def _are_codes(values: dict[str, Any]) -> bool:
    """Whether the labels are 0, 1, 2 and so on, as `LabelEncoder` and the wrappers that use it leave them."""
    return {type(value) for value in values.values()} == {int} and set(values.values()) == set(range(len(values)))


def _labels_behind_codes(table: pd.DataFrame, listed: list[list[str]]) -> list[str] | None:
    """The label that each code stands for, if it can be told. `LabelEncoder` numbers labels in sorted order.

    `listed` has the labels of each of the user's files of names and traits. One that has the codes themselves shows
    that they are the labels. The photos' folders carry the labels if they are in sorted order or in such a file.
    The order of a file shows nothing, because the codes may be the user's own.
    """
    codes = [str(code) for code in range(table["label"].nunique())]
    if any(set(codes) & set(labels) for labels in listed):
        return codes
    folders = table["path"].map(lambda path: PurePath(path).parent.name).groupby(table["label"]).unique()[codes]
    by_folder = [name for own in folders for name in own]
    are_labels = by_folder == sorted(by_folder) or any(set(by_folder) <= set(labels) for labels in listed)
    return by_folder if are_labels and len(by_folder) == len(set(by_folder)) == len(codes) else None
