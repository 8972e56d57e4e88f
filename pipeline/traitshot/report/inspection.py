"""`traitshot inspect`: a model's traits or one of the pipeline's tables, for a terminal or a spreadsheet."""

from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from traitshot.core.errors import TraitshotError, some
from traitshot.core.text import folded
from traitshot.report.tables import VIEWS, ClusterMatrix, Read, descriptions
from traitshot.traits.rows import GENERAL

TRAITS = "traits"


def reader(artifacts: Path) -> Read:
    def read(table: str) -> pd.DataFrame:
        if not (path := artifacts / f"{table}.parquet").is_file():
            raise TraitshotError(f"There is no {path}. Run `dvc repro` first, or give --artifacts.")
        return pd.read_parquet(path)

    return read


def inspected(name: str, read: Read, wanted_class: str | None) -> pd.DataFrame:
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


def cluster_matrix(read: Read, wanted_class: str | None) -> ClusterMatrix:
    if (scores := read("cluster_scores")).empty:
        raise TraitshotError("No class chose clusters in this run, because its backbone reads no text.")
    matrix = ClusterMatrix.of(scores, read("clusters"), read("properties"))
    return matrix if wanted_class is None else matrix.only(_labels_called(wanted_class, read("classes")))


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


def _labels_called(wanted: str, classes: pd.DataFrame) -> list[str]:
    if wanted in (labels := classes["label"].tolist()):
        return [wanted]
    matches = (classes[["label", "name"]].map(folded) == folded(wanted)).any(axis=1)
    if not matches.any():
        raise TraitshotError(f"There is no class {wanted!r}. Try {some(get_close_matches(wanted, labels) or labels)}.")
    return classes.loc[matches, "label"].tolist()
