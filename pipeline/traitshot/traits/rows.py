"""One row of the descriptions table."""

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
