"""The pipeline's tables, joined and summed up for reading. Nothing here imports torch."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from traitshot.traits.rows import PROPERTY

Read = Callable[[str], pd.DataFrame]
"""Gives one of the pipeline's tables by name."""

CENTRAL_PHRASES = 4


def descriptions(read: Read) -> pd.DataFrame:
    return read("descriptions")


def clusters(read: Read) -> pd.DataFrame:
    """A row a cluster: its `size` in phrases, its most `central` ones, and the classes that it was `chosen_by`.

    The most chosen come first.
    """
    phrases = read("clusters").drop_duplicates("text").groupby("cluster")["text"]
    chosen = read("properties").groupby("cluster")["label"].unique()
    table = pd.DataFrame({"size": phrases.size(), "central": phrases.agg(lambda own: list(own[:CENTRAL_PHRASES]))})
    table = table.reset_index()
    table["chosen_by"] = pd.Series([list(chosen.get(cluster, [])) for cluster in table["cluster"]], dtype=object)
    return table.sort_values("chosen_by", key=lambda lists: -lists.map(len), kind="stable", ignore_index=True)


def properties(read: Read) -> pd.DataFrame:
    """For each class: a `selected` row for each top-M cluster, its `pruned` descriptions, and its confusions."""
    chosen, own = read("properties"), read("descriptions")
    selected = chosen.groupby(["label", "rank", "cluster"], as_index=False).agg(
        score=("cluster_score", "first"), items=("text", list)
    )
    members = read("clusters").merge(own[own["kind"] == PROPERTY][["label", "text"]])
    members = members[members["label"].isin(chosen["label"])].merge(selected, "left", ["label", "cluster"])
    pruned = members[members["rank"].isna()].groupby("label", as_index=False).agg(items=("text", list))
    confused = read("confusions").groupby("label", as_index=False).agg(items=("confused_with", list))
    parts = {"selected": selected, "pruned": pruned, "confused with": confused}
    table = pd.concat([part.assign(role=role) for role, part in parts.items()]).sort_values("label", kind="stable")
    table = table.astype({"rank": "Int64", "cluster": "Int64"})
    return table[["label", "role", "rank", "cluster", "score", "items"]].reset_index(drop=True)


def entities(read: Read) -> pd.DataFrame:
    return read("entities")[["label", "rank", "text", "score", "selected"]]


def errors(read: Read) -> pd.DataFrame:
    """The saved model's mistakes, the most confident first."""
    table = read("predictions")[["path", "label", "predicted", "confidence"]]
    return table[table["label"] != table["predicted"]].sort_values("confidence", ascending=False, kind="stable")


def skipped(read: Read) -> pd.DataFrame:
    return read("skipped")


class View(NamedTuple):
    """`owner` is the column that says which class, or classes, a row belongs to."""

    make: Callable[[Read], pd.DataFrame]
    owner: str = "label"


VIEWS = {
    "descriptions": View(descriptions),
    "clusters": View(clusters, "chosen_by"),
    "properties": View(properties),
    "entities": View(entities),
    "errors": View(errors),
    "skipped": View(skipped),
}
