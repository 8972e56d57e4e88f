"""Hugging Face image Parquet: files such as `train-00000-of-00001.parquet` that hold the images."""

import json
from pathlib import Path

import pyarrow as pa

from traitshot.core.errors import TraitshotError, some
from traitshot.data.images import sub_folders, visible_entries
from traitshot.data.layouts.entry import Entry, root_of, split_mentioned, split_named
from traitshot.data.parquet import image_column, open_parquet, row_path
from traitshot.data.tables import cell_text

LABEL_COLUMNS = ("label", "fine_label", "labels", "class", "category")


def entries(data: Path) -> list[Entry] | None:
    near = (
        [file for folder in (data, *sub_folders(data)) for file in visible_entries(folder)] if data.is_dir() else [data]
    )
    files = [file for file in near if file.suffix == ".parquet" and image_column(_schema_of(file))]
    if not files:
        return None
    subsets = sorted({file.parent.name for file in files if not split_named(file.parent.name)})
    if len(subsets) > 1:
        raise TraitshotError(f"{data} has image Parquet in {some(subsets)}. Give one of those folders as the data.")
    root = root_of(data)
    return [entry for file in files for entry in _rows_of(file, file.relative_to(root))]


def _schema_of(file: Path) -> pa.Schema:
    with open_parquet(file) as parquet:
        return parquet.schema_arrow


def _rows_of(file: Path, relative: Path) -> list[Entry]:
    name = relative.as_posix()
    split = split_mentioned(name)
    return [Entry(row_path(name, row), label, split) for row, label in enumerate(_labels_of(file))]


def _labels_of(file: Path) -> list[str]:
    schema = _schema_of(file)
    named = _class_names(schema)
    choices = [name for name in LABEL_COLUMNS if name in schema.names][:1] or list(named)
    if len(choices) != 1:
        raise TraitshotError(f"{file} has no clear label column among {some(schema.names)}. Name one 'label'.")
    with open_parquet(file) as parquet:
        values = parquet.read(choices).column(0).to_pylist()
    if any(isinstance(value, list) for value in values):
        raise TraitshotError(f"{file} has a list of labels for each image in {choices[0]!r}. Give each image one.")
    if choices[0] in named:
        name_of = dict(enumerate(named[choices[0]]))
        return [name_of.get(value, "") for value in values]  # -1 marks a withheld label
    return list(map(cell_text, values))


def _class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """The names behind each column of class numbers, which the `datasets` library stores in the schema."""
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = described.get("info", {}).get("features", {})
    return {
        column: feature["names"]
        for column, feature in features.items()
        if "names" in feature and column in schema.names
    }
