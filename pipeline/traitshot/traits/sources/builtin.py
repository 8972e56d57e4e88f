"""The descriptions that come with traitshot: some data sets' own, and a bank of general traits."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pandas import DataFrame

from traitshot.core.text import folded, tidy
from traitshot.traits.rows import GENERAL, KINDS, PROPERTY, Row

SHIPPED = Path(__file__).parent / "shipped"
BANK = "bank"


def shipped_rows(classes: DataFrame) -> list[Row]:
    """Rows for those classes that the file of their data set describes."""
    rows = []
    for path in sorted(SHIPPED.glob("*.json")):
        members = classes[classes["dataset"] == path.stem]
        if members.empty:
            continue
        shipped = json.loads(path.read_bytes())
        entries = {folded(name): entry for name, entry in shipped["classes"].items()}
        for label, name in zip(members["label"], members["name"], strict=True):
            entry = entries.get(folded(name)) or entries.get(folded(label), {})
            for plural, kind in KINDS.items():
                rows += [Row(label, kind, tidy(text), shipped["source"]) for text in entry.get(plural, [])]
    return rows


def builtin_phrases() -> set[str]:
    """Every trait of the bank and of the data sets."""
    entries = [entry for path in SHIPPED.glob("*.json") for entry in json.loads(path.read_bytes())["classes"].values()]
    return {text for entry in entries for texts in entry.values() for text in texts} | bank_phrases()


class Section(NamedTuple):
    """Phrases of the bank, with captions of the `kinds` of photo that they suit. Without any, they suit every photo."""

    kinds: list[str]
    phrases: list[str]


@cache
def bank_sections() -> list[Section]:
    sections = []
    for block in (SHIPPED / "bank.txt").read_text(encoding="utf-8").split("\n\n")[1:]:
        heading, *phrases = block.splitlines()
        kinds = heading.partition(": ")[2].split(", ")
        sections.append(Section([f"a photo of {kind}." for kind in kinds if kind], phrases))
    return sections


@cache
def bank_phrases() -> frozenset[str]:
    return frozenset(row.text for row in bank_rows())


def bank_rows() -> list[Row]:
    """General visual traits, among which a class's photos choose."""
    return [Row(GENERAL, PROPERTY, phrase, BANK) for section in bank_sections() for phrase in section.phrases]
