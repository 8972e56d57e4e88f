"""Descriptions from a user's file: JSON of class to sentences, or an edited descriptions table."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pandas import DataFrame

from traitshot.core.errors import TraitshotError, some
from traitshot.core.text import folded, tidy
from traitshot.data.tables import read_table
from traitshot.traits.rows import GENERAL, KINDS, PROPERTY, Row

COLUMNS = {
    "label": ("label", "class", "class name", "name"),
    "kind": ("kind",),
    "text": ("text", "description", "sentence", "phrase", "trait"),
}


def file_rows(path: Path, classes: DataFrame) -> tuple[list[Row], list[str]]:
    """The file's rows under the data's labels, and the file's classes that the data lacks."""
    entries = _read(path)
    general = entries.pop(GENERAL, [])
    unused = dict.fromkeys(entries)
    spellings = defaultdict(list)
    labels = set(classes["label"])
    for key in entries:
        if key not in labels:  # the rows of class "A" are not also those of class "a"
            spellings[folded(key)].append(key)

    def keys_for(word: str) -> list[str]:
        return [word] if word in entries else spellings[folded(word)]

    rows, missing = [], []
    for label, name in zip(classes["label"], classes["name"], strict=True):
        keys = keys_for(label) or keys_for(name)
        if not keys:
            missing.append(label)
        for key in keys:
            unused.pop(key, None)
            rows += [row._replace(label=label) for row in entries[key]]
    if missing and not general:
        others = f" Its unmatched classes are {some(unused)}." if unused else ""
        raise TraitshotError(
            f"{path} has no descriptions for {some(missing)}: add some under each class's label.{others}"
        )
    return rows + general, list(unused)


def _read(path: Path) -> dict[str, list[Row]]:
    """The rows that hold a text, by the class as the file spells it."""
    if not path.is_file():
        raise TraitshotError(f"{path} is not a file: set descriptions to a JSON, CSV, TSV or Parquet file.")
    entries: dict[str, list[Row]] = {}
    for key, written_kind, text in _json_cells(path) if path.suffix.lower() == ".json" else _table_cells(path):
        if not tidy(text):
            continue
        label = key if key.strip() else GENERAL
        kind = KINDS.get(folded(written_kind), folded(written_kind)) or PROPERTY
        if kind not in KINDS.values():
            raise TraitshotError(
                f"{path}: class {key!r} has the kind {written_kind!r}; write 'properties' or 'entities'."
            )
        if label == GENERAL and kind != PROPERTY:
            raise TraitshotError(f"{path}: the entity {text!r} has no class; give it a label.")
        entries.setdefault(label, []).append(Row(label, kind, tidy(text), "file"))
    return entries


def _table_cells(path: Path) -> Iterator[tuple[str, str, str]]:
    table = read_table(path, COLUMNS, optional=["kind"])
    return zip(table["label"], table["kind"], table["text"], strict=True)


def _json_cells(path: Path) -> Iterator[tuple[str, str, str]]:
    try:
        # Objects become tuples of pairs, so that a class that is written twice keeps both entries.
        pairs = json.loads(path.read_bytes(), object_pairs_hook=tuple)
    except UnicodeDecodeError:
        raise TraitshotError(f"{path} is not UTF-8 text: save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        raise TraitshotError(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(pairs, tuple):
        raise TraitshotError(f'{path} must map each class to its sentences: {{"cat": ["long whiskers"]}}.')
    for key, entry in pairs:
        for kind, value in entry if isinstance(entry, tuple) else [(PROPERTY, entry)]:
            for text in value if isinstance(value, list) else [value]:
                if not isinstance(text, str | None):
                    raise TraitshotError(f"{path}: class {key!r} must have a list of sentences in quotes.")
                yield key, kind, text or ""
