"""The rows of the descriptions table."""

from typing import NamedTuple

from pandas import DataFrame, Index

PROPERTY = "property"
ENTITY = "entity"

# A kind's plural is its key in a JSON file, its prompt's name and its count in the `llm` settings.
KINDS = {"properties": PROPERTY, "entities": ENTITY}

# The label of a trait that belongs to no class.
GENERAL = ""

# A trait that a vision model wrote has as its source this and a pixel hash, for each photo that it saw.
FROM_PHOTO = "photo:"


class Row(NamedTuple):
    """`weight` multiplies what the trait counts for, and 0 bans it. The photos cannot overrule a `pinned` trait."""

    label: str
    kind: str
    text: str
    source: str
    weight: float = 1.0
    pinned: bool = False


def own_traits(descriptions: DataFrame, classes: DataFrame) -> DataFrame:
    """The unbanned properties of each class, or its entities if it has none. `owner` is the class's number.

    The index has each row's position in `descriptions`.
    """
    table = descriptions.reset_index(drop=True)
    table = table.assign(owner=Index(classes["label"]).get_indexer(Index(table["label"])))
    table = table[(table["owner"] >= 0) & (table["weight"] > 0)]
    properties = table["kind"] == PROPERTY
    return table[properties | ~table["owner"].isin(table.loc[properties, "owner"])]
