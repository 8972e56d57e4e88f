"""One row of the descriptions table."""

from typing import NamedTuple

PROPERTY = "property"
ENTITY = "entity"

# A kind's plural is its key in a JSON file, its prompt's name and its count in the `llm` settings.
KINDS = {"properties": PROPERTY, "entities": ENTITY}

# The label of a trait that belongs to no class.
GENERAL = ""

# A trait that a vision model wrote has this source, followed by the photo's pixel hash.
FROM_PHOTO = "photo:"


class Row(NamedTuple):
    """`weight` multiplies what the trait counts for, and 0 bans it. The photos cannot overrule a `pinned` trait."""

    label: str
    kind: str
    text: str
    source: str
    weight: float = 1.0
    pinned: bool = False
