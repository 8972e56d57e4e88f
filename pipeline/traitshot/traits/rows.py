"""One row of the descriptions table, and how class names are compared."""

import unicodedata
from typing import NamedTuple

PROPERTY = "property"
ENTITY = "entity"

# A kind's plural is its key in a JSON file, its prompt's name and its count in the `llm` settings.
KINDS = {"properties": PROPERTY, "entities": ENTITY}

# The label of a trait that belongs to no class.
GENERAL = ""


class Row(NamedTuple):
    label: str
    kind: str
    text: str
    source: str


def tidy(text: str) -> str:
    """`text` on one line, with single spaces."""
    return " ".join(text.split())


def folded(name: str) -> str:
    """`name` without the differences of case, underscores and Unicode form."""
    return tidy(unicodedata.normalize("NFKC", name).casefold().replace("_", " "))
