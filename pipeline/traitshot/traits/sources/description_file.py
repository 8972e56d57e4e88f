"""Descriptions from a user's file: JSON of class to phrases, or a table with a row for each phrase."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pandas import DataFrame

from traitshot.core.errors import TraitshotError
from traitshot.core.parsing import parse_json
from traitshot.core.text import folded, tidy
from traitshot.data.sheets import cell_text
from traitshot.data.tables import read_table
from traitshot.traits.rows import FROM_PHOTO, GENERAL, KINDS, PROPERTY, Row
from traitshot.traits.sources.builtin import BANK, bank_phrases

COLUMNS = {
    "label": ("label", "class", "class name", "name"),
    "text": ("text", "description", "sentence", "phrase", "trait"),
    "kind": (),
    "weight": (),
    "pinned": ("pin",),
    "source": (),
}
MAX_WEIGHT = 100
YES = {"true", "yes", "y", "x", "1", "pin", "pinned"}
NO = {"false", "no", "n", "0", ""}


class Cells(NamedTuple):
    """One trait as the file spells it."""

    label: str
    text: str
    kind: str = ""
    weight: str = ""
    pinned: str = ""
    source: str = ""


def read_entries(path: Path) -> dict[str, list[Row]]:
    """The rows that hold a text, by their class as the file spells it."""
    if not path.is_file():
        raise TraitshotError(f"{path} is not a file: set descriptions to a JSON, CSV, TSV or Parquet file.")
    entries: dict[str, list[Row]] = {}
    for cells in _json_cells(path) if path.suffix.lower() == ".json" else _table_cells(path):
        if tidy(cells.text):
            row = _parsed(cells, path)
            entries.setdefault(row.label, []).append(row)
    return entries


def matching_keys(entries: dict[str, list[Row]], classes: DataFrame) -> dict[str, list[str]]:
    """For each label, the file's spellings of that class: of its label or, failing that, of its name."""
    spellings = defaultdict(list)
    for key in sorted(entries.keys() - {GENERAL, *classes["label"]}):  # class "A" is not also class "a"
        spellings[folded(key)].append(key)

    def keys_for(word: str) -> list[str]:
        return [word] if word in entries else spellings[folded(word)]

    pairs = zip(classes["label"], classes["name"], strict=True)
    return {label: keys_for(label) or keys_for(name) for label, name in pairs}


def _parsed(cells: Cells, path: Path) -> Row:
    label, text = cells.label if cells.label.strip() else GENERAL, tidy(cells.text)
    kind = KINDS.get(folded(cells.kind), folded(cells.kind)) or PROPERTY
    if kind not in KINDS.values():
        raise TraitshotError(f"{path}: class {label!r} has the kind {cells.kind!r}; write 'properties' or 'entities'.")
    if label == GENERAL and kind != PROPERTY:
        raise TraitshotError(f"{path}: the entity {text!r} has no class; give it a label.")
    written, pinned = folded(cells.weight), folded(cells.pinned)
    number = {"": "1", "pin": "1", "pinned": "1", "ban": "0", "banned": "0"}.get(written, written)
    if not re.fullmatch(r"\d*\.?\d+|\d+,\d{1,2}", number) or (weight := float(number.replace(",", "."))) > MAX_WEIGHT:
        raise TraitshotError(
            f"{path}: {text!r} has the weight {cells.weight!r}; write 'pin', 'ban' or a number from 0 to {MAX_WEIGHT}."
        )
    if pinned not in YES | NO:
        raise TraitshotError(f"{path}: {text!r} has {cells.pinned!r} under pinned; write 'yes', or nothing.")
    chosen_by_photos = cells.source == BANK and label != GENERAL and text in bank_phrases()
    source = cells.source if chosen_by_photos or cells.source.startswith(FROM_PHOTO) else "file"
    row = Row(label, kind, text, source, weight, weight > 0 and (pinned in YES or written.startswith("pin")))
    if row.pinned and label == GENERAL:
        raise TraitshotError(f"{path}: {text!r} is pinned to no class; give it a label.")
    return row


def _table_cells(path: Path) -> Iterator[Cells]:
    table = read_table(path, COLUMNS, optional=Cells._field_defaults)
    return map(Cells._make, table.itertuples(index=False))


def _json_cells(path: Path) -> Iterator[Cells]:
    try:
        # Objects become tuples of pairs, so that a class that is written twice keeps both entries.
        pairs = parse_json(path.read_bytes(), object_pairs_hook=tuple)
    except UnicodeDecodeError:
        raise TraitshotError(f"{path} is not UTF-8 text: save it as UTF-8.") from None
    except ValueError as error:
        raise TraitshotError(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(pairs, tuple):
        raise TraitshotError(f'{path} must map each class to its sentences: {{"cat": ["long whiskers"]}}.')
    for label, entry in pairs:
        for kind, value in entry if isinstance(entry, tuple) else [(PROPERTY, entry)]:
            for item in value if isinstance(value, list) else [value]:
                fields = dict(item) if isinstance(item, tuple) else {"text": item or ""}
                plain = all(isinstance(field, str | int | float | None) for field in fields.values())
                if not (
                    plain and isinstance(fields.get("text"), str) and fields.keys() <= {"text", "weight", "pinned"}
                ):
                    raise TraitshotError(
                        f"{path}: class {label!r} must have a list of phrases in quotes, "
                        'or of objects such as {"text": "long whiskers", "weight": 2}.'
                    )
                yield Cells(label, kind=kind, **{name: cell_text(field) for name, field in fields.items()})
