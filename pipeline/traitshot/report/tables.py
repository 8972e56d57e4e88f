"""The pipeline's tables, joined and summed up for reading. Nothing here imports torch."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from traitshot.core.errors import TraitshotError
from traitshot.evaluation.mistakes import mistakes
from traitshot.traits.rows import PROPERTY

Read = Callable[[str], pd.DataFrame]
"""Gives one of the pipeline's tables by name."""

CENTRAL_PHRASES = 4


def descriptions(read: Read) -> pd.DataFrame:
    return read("descriptions")


def clusters(read: Read) -> pd.DataFrame:
    """A row for each cluster: its `size` in phrases, its most `central` ones, and the classes it was `chosen_by`."""
    rows = [
        (row.cluster, len(row.phrases), row.phrases[:CENTRAL_PHRASES], row.chosen_by)
        for row in cluster_rows(read("clusters"), read("properties"))
    ]
    return pd.DataFrame(rows, columns=["cluster", "size", "central", "chosen_by"])


class Cluster(NamedTuple):
    """`phrases` starts with the most central."""

    cluster: object
    phrases: list[str]
    chosen_by: list[str]


def cluster_rows(clusters: pd.DataFrame, properties: pd.DataFrame | None) -> list[Cluster]:
    """The clusters that most classes chose come first."""
    chosen = {} if properties is None else properties.groupby("cluster")["label"].unique().to_dict()
    phrases = clusters.drop_duplicates("text").groupby("cluster")["text"]
    rows = [Cluster(cluster, list(own), list(chosen.get(cluster, []))) for cluster, own in phrases]
    return sorted(rows, key=lambda row: -len(row.chosen_by))


def properties(read: Read) -> pd.DataFrame:
    """For each class: a `selected` row for each top-M cluster, its `pruned` descriptions, and its confusions."""
    chosen, own = read("properties"), read("descriptions")
    selected = chosen.groupby(["label", "rank", "cluster"], as_index=False).agg(
        score=("cluster_score", "first"), items=("text", list)
    )
    own = own.loc[(own["kind"] == PROPERTY) & own["label"].isin(chosen["label"]), ["label", "text"]]
    own = own.merge(chosen[["label", "text", "rank"]], "left")
    pruned = own[own["rank"].isna()].groupby("label", as_index=False).agg(items=("text", list))
    confused = read("confusions").groupby("label", as_index=False).agg(items=("confused_with", list))
    parts = {"selected": selected, "pruned": pruned, "confused with": confused}
    table = pd.concat([part.assign(role=role) for role, part in parts.items()]).sort_values("label", kind="stable")
    table = table.astype({"rank": "Int64", "cluster": "Int64"})
    return table[["label", "role", "rank", "cluster", "score", "items"]].reset_index(drop=True)


def entities(read: Read) -> pd.DataFrame:
    return read("entities")[["label", "rank", "text", "score", "selected"]]


def errors(read: Read) -> pd.DataFrame:
    """The saved model's mistakes, the most confident first."""
    return mistakes(read("predictions")[["path", "label", "predicted", "confidence"]])


def skipped(read: Read) -> pd.DataFrame:
    return read("skipped")


def unlabelled(read: Read) -> pd.DataFrame:
    """The accuracy with unlabelled photos, beside that of the same method without them."""
    return _of_pool(read("unlabelled"))


def pool(read: Read) -> pd.DataFrame:
    """What the fit took each unlabelled photo for."""
    return _of_pool(read("pool"))


def _of_pool(table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        raise TraitshotError("This run had no unlabelled photos. Set `unlabelled` in params.yaml to their folder.")
    return table


class View(NamedTuple):
    """`owner` is the column that says which class, or classes, a row belongs to."""

    make: Callable[[Read], pd.DataFrame]
    owner: str | None = "label"


VIEWS = {
    "descriptions": View(descriptions),
    "clusters": View(clusters, "chosen_by"),
    "properties": View(properties),
    "entities": View(entities),
    "errors": View(errors),
    "skipped": View(skipped),
    "unlabelled": View(unlabelled, None),
    "pool": View(pool, "guess"),
}
