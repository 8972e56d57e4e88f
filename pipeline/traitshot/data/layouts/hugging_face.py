"""Hugging Face image Parquet: files such as `train-00000-of-00001.parquet` that hold the images."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from traitshot.core.errors import TraitshotError, first_line, some
from traitshot.core.parsing import parse_json
from traitshot.data.layouts.entry import Entry, Listing
from traitshot.data.layouts.source import Source
from traitshot.data.layouts.table.cells import answers_of
from traitshot.data.names import split_mentioned, split_named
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
    split = split_mentioned(file.stem) or split_mentioned(Path(name).parent.name)
    with open_parquet(file) as parquet:
        columns, rows = parquet.schema_arrow.names, parquet.metadata.num_rows
        source.options_used |= {
            own for own in ("label_column", "group_column") if getattr(source.options, own) in columns
        }
        splits, groups = (
            [cell_text(cell) for cell in parquet.read([own]).column(0).to_pylist()] if own in columns else [""] * rows
            for own in ("split", source.options.group_column or "group")
        )
        labels = _labels_of(parquet, file, source) if source.needs_labels and len(columns) > 1 else [[""]] * rows
    return [
        Entry(row_path(name, row), label, split_named(splits[row]) or split, group=groups[row])
        for row, own in enumerate(labels)
        for label in own
    ]


def _labels_of(parquet: pq.ParquetFile, file: Path, source: Source) -> list[list[str]]:
    schema = parquet.schema_arrow
    named = _class_names(schema, file)
    headed = [name for name in (source.options.label_column or "", *LABEL_COLUMNS) if name in schema.names]
    if len(choices := headed[:1] or [*named]) != 1:
        raise TraitshotError(f"{file} has no clear label among {some(schema.names)}. Choose one with --label-column.")
    cells = parquet.read(choices).column(0).to_pylist()
    if name_of := dict(enumerate(named.get(choices[0], []))):  # -1 marks a withheld label
        cells = [[name_of.get(own, "") for own in (cell if isinstance(cell, list) else [cell])] for cell in cells]
    texts = [cell_text(cell).strip() for cell in cells]
    answers = answers_of(set(texts), source.options.multi_label)
    if not source.options.multi_label and any(len(own) > 1 for own in answers.values()):
        raise TraitshotError(f"{file} has several labels for an image in {choices[0]!r}. Add --multi-label.")
    return [[label for label, _ in answers[text]] or [""] for text in texts]


def _class_names(schema: pa.Schema, file: Path) -> dict[str, list[str]]:
    """The names behind each column of class numbers, which the `datasets` library stores in the schema."""
    try:
        described = parse_json((schema.metadata or {}).get(b"huggingface", "{}"))
        features = described.get("info", {}).get("features", {}).items()
        inner = {name: own[0] if isinstance(own, list) else own.get("feature", own) for name, own in features}
        return {name: list(own["names"]) for name, own in inner.items() if "names" in own and name in schema.names}
    except (ValueError, TypeError, AttributeError, IndexError) as error:
        raise TraitshotError(f"The class names in {file} are damaged: {first_line(error)}.") from error
