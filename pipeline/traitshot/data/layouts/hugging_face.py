"""Hugging Face image Parquet: files such as `train-00000-of-00001.parquet` that hold the images."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from traitshot.core.errors import TraitshotError, first_line, some
from traitshot.core.parsing import parse_json
from traitshot.data.layouts.entry import Entry, Listing
from traitshot.data.layouts.source import Source
from traitshot.data.names import label_of, split_mentioned, split_named
from traitshot.data.parquet import image_column, open_parquet, row_path
from traitshot.data.sheets import cell_text

LABEL_COLUMNS = ("label", "fine_label", "labels", "class", "category")


def read(source: Source) -> Listing | None:
    files = [file for file in source.files_named("*.parquet") if image_column(_schema_of(file))]
    if not files:
        return None
    subsets = sorted({file.parent.name for file in files if not split_named(file.parent.name)})
    if len(subsets) > 1:
        raise TraitshotError(
            f"{source.path} has image Parquet in {some(subsets)}. Give one of those folders as the data."
        )
    return Listing("parquet", "images in Parquet", [entry for file in files for entry in _rows_of(file, source)])


def _schema_of(file: Path) -> pa.Schema:
    with open_parquet(file) as parquet:
        return parquet.schema_arrow


def _rows_of(file: Path, source: Source) -> list[Entry]:
    name = source.relative(source.use(file))
    split = split_mentioned(file.stem)[0] or split_mentioned(Path(name).parent.name)[0]
    with open_parquet(file) as parquet:
        has_labels = source.needs_labels and len(parquet.schema_arrow) > 1
        labels = _labels_of(parquet, file) if has_labels else [""] * parquet.metadata.num_rows
        splits = [""] * len(labels)
        if "split" in parquet.schema_arrow.names:
            splits = [split_named(cell_text(cell)) for cell in parquet.read(["split"]).column(0).to_pylist()]
    return [Entry(row_path(name, row), label, splits[row] or split) for row, label in enumerate(labels)]


def _labels_of(parquet: pq.ParquetFile, file: Path) -> list[str]:
    schema = parquet.schema_arrow
    named = _class_names(schema, file)
    choices = [name for name in LABEL_COLUMNS if name in schema.names][:1] or list(named)
    if len(choices) != 1:
        raise TraitshotError(f"{file} has no clear label column among {some(schema.names)}. Name one 'label'.")
    values = parquet.read(choices).column(0).to_pylist()
    if any(isinstance(value, list) for value in values):
        raise TraitshotError(f"{file} has a list of labels for each image in {choices[0]!r}. Give each image one.")
    if choices[0] in named:
        name_of = dict(enumerate(named[choices[0]]))
        return [label_of(str(name_of.get(value, ""))) for value in values]  # -1 marks a withheld label
    return [label_of(cell_text(value)) for value in values]


def _class_names(schema: pa.Schema, file: Path) -> dict[str, list[str]]:
    """The names behind each column of class numbers, which the `datasets` library stores in the schema."""
    try:
        described = parse_json((schema.metadata or {}).get(b"huggingface", "{}"))
        features = described.get("info", {}).get("features", {}).items()
        return {name: list(own["names"]) for name, own in features if "names" in own and name in schema.names}
    except (ValueError, TypeError, AttributeError) as error:
        raise TraitshotError(f"The class names in {file} are damaged: {first_line(error)}.") from error
