"""The describe step: visual traits for each class, from a file, an LLM or what ships with traitshot."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from pandas import DataFrame

from traitshot.config.settings import LLMSettings
from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError, some
from traitshot.core.text import folded
from traitshot.llm.client import full_name
from traitshot.traits.rows import ENTITY, GENERAL, KINDS, PROPERTY, Row
from traitshot.traits.sources.builtin import bank_rows, shipped_rows
from traitshot.traits.sources.description_file import matching_keys, read_entries
from traitshot.traits.sources.llm_traits import llm_rows


def describe(
    classes: DataFrame,
    *,
    file: Path | None,
    llm: LLMSettings,
    domain: str | None,
    device: str = "auto",
    entities_only: bool = False,
) -> DataFrame:
    """Properties and entities as a table with the columns of `Row`.

    classes: columns `label`, `name` and `dataset`. Rows with the label "" are general traits, which
    stand in for the properties of any class that has none.
    """
    if file and llm.model:
        raise TraitshotError("Both descriptions and llm.model are set: unset one of them.")
    sources: dict[str, list[Row]] = {}
    unused: list[str] = []
    if file:
        sources[str(file)], unused = _file_rows(file, classes)
    elif llm.model:
        kinds = {"entities": ENTITY} if entities_only else KINDS
        sources[full_name(llm.model)] = llm_rows(classes, llm, domain, kinds, device)
    described = {row.label for rows in sources.values() for row in rows if row.weight}
    if GENERAL not in described:
        sources["traitshot's model-written set"] = shipped_rows(classes[~classes["label"].isin(described)])
    if entities_only:
        sources = {origin: [row for row in rows if row.kind == ENTITY] for origin, rows in sources.items()}

    rows = [row for own in sources.values() for row in own]
    notes = [f"{_counts(own)} from {origin}" for origin, own in sources.items() if own]
    described = {row.label for row in rows if row.kind == PROPERTY and row.weight}
    bare = [] if entities_only else sorted(set(classes["label"]) - described)
    if bare and GENERAL in described:
        notes.append(f"its general traits for {some(bare, 3)}")
    elif bare:
        rows += bank_rows()
        notes.append(f"none for {some(bare, 3)}, so a method that chooses traits uses the built-in bank")
    if unused:
        notes.append(f"not used: {some(unused, 3)}")
    logger.info(f"Descriptions: {'; '.join(notes) or 'none'}.")
    return table_of(rows)


def table_of(rows: Iterable[Row]) -> DataFrame:
    """The rows in order and without repeats. Of two rows for one trait, a ban wins, and then any other edit.

    A ban without a label holds for every class to which the trait is not pinned.
    """
    table = DataFrame(list(rows), columns=list(Row._fields)).astype(Row.__annotations__)
    spelling = table["text"].map(folded)
    banned = spelling[(table["label"] == GENERAL) & (table["weight"] == 0)]
    table.loc[spelling.isin(banned) & ~table["pinned"], "weight"] = 0.0
    plain = (table["weight"] == 1) & ~table["pinned"]
    precedence = (plain.astype(int) - (table["weight"] == 0)).sort_values(kind="stable")
    table = table.loc[
        table.assign(text=spelling).loc[precedence.index].drop_duplicates(["label", "kind", "text"]).index.sort_values()
    ]
    table = table[(table["kind"] == PROPERTY) | (table["weight"] > 0)]
    order = table.assign(general=table["label"] == GENERAL, entity=table["kind"] == ENTITY)
    return table.loc[order.sort_values(["general", "label", "entity"], kind="stable").index].reset_index(drop=True)


def _file_rows(path: Path, classes: DataFrame) -> tuple[list[Row], list[str]]:
    """The file's rows under the data's labels, and the file's classes that the data lacks."""
    entries = read_entries(path)
    keys = matching_keys(entries, classes)
    used = {GENERAL, *(key for own in keys.values() for key in own)}
    unused = [key for key in entries if key not in used]
    rows = [row._replace(label=label) for label, own in keys.items() for key in own for row in entries[key]]
    rows += entries.get(GENERAL, [])
    if not rows:
        others = f" Its unmatched classes are {some(unused)}." if unused else ""
        raise TraitshotError(f"{path} has no descriptions for {some(keys)}: add some under a class's label.{others}")
    return rows, unused


def _counts(rows: list[Row]) -> str:
    kinds = Counter(row.kind for row in set(rows))
    return " and ".join(f"{kinds[kind]} {plural}" for plural, kind in KINDS.items() if kinds[kind])
