"""The describe step: visual traits for each class, from a file, an LLM or what ships with traitshot."""

from collections import Counter
from pathlib import Path

from pandas import DataFrame

from traitshot.config.settings import LLMSettings
from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError, some
from traitshot.traits.rows import ENTITY, GENERAL, PROPERTY, Row
from traitshot.traits.sources.builtin import bank_rows, shipped_rows
from traitshot.traits.sources.description_file import file_rows
from traitshot.traits.sources.llm_traits import llm_rows


def describe(classes: DataFrame, *, file: Path | None, llm: LLMSettings, domain: str | None) -> DataFrame:
    """Properties and entities as a table of `label`, `kind`, `text` and `source`.

    classes: columns `label`, `name` and `dataset`. Rows with the label "" are general traits, which
    stand in for the properties of any class that has none.
    """
    if file and llm.model:
        raise TraitshotError("Both descriptions and llm.model are set: unset one of them.")
    unused: list[str] = []
    if file:
        rows, unused = file_rows(file, classes)
        origin = str(file)
    elif llm.model:
        rows, origin = llm_rows(classes, llm, domain), llm.model
    else:
        rows, origin = shipped_rows(classes), "traitshot's model-written set"

    rows = list(dict.fromkeys(rows))
    described = {row.label for row in rows if row.kind == PROPERTY}
    bare = sorted(set(classes["label"]) - described)
    notes = [f"{_counts(rows)} from {origin}"] if rows else []
    if bare and GENERAL in described:
        notes.append(f"its general traits for {some(bare, 3)}")
    elif bare:
        rows += dict.fromkeys(bank_rows())
        notes.append(f"the built-in bank of general traits for {some(bare, 3)}")
    if unused:
        notes.append(f"not used: {some(unused, 3)}")
    logger.info(f"Descriptions: {'; '.join(notes)}.")

    rows.sort(key=lambda row: (row.label == GENERAL, row.label, row.kind != PROPERTY))
    return DataFrame(rows, columns=list(Row._fields), dtype=str)


def _counts(rows: list[Row]) -> str:
    kinds = Counter(row.kind for row in rows)
    return f"{kinds[PROPERTY]} properties and {kinds[ENTITY]} entities"
