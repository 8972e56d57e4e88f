"""The pipeline's tables, joined and summed up for reading. Nothing here imports torch."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import pandas as pd

from traitshot.core.errors import TraitshotError
from traitshot.core.text import folded
from traitshot.evaluation.mistakes import mistakes
from traitshot.traits.rows import GENERAL, PROPERTY

Read = Callable[[str], pd.DataFrame]
"""Gives one of the pipeline's tables by name."""

CENTRAL_PHRASES = 4


def descriptions(read: Read) -> pd.DataFrame:
    return read("descriptions")


def clusters(read: Read) -> pd.DataFrame:
    """A row for each cluster: its `size` in phrases, its most `central` ones, and the classes it was `chosen_by`."""
    rows = [
        (row.cluster, row.name, len(row.phrases), row.phrases[:CENTRAL_PHRASES], row.chosen_by)
        for row in cluster_rows(read("clusters"), read("properties"))
    ]
    return pd.DataFrame(rows, columns=["cluster", "name", "size", "central", "chosen_by"])


def whole_cluster(read: Read, wanted: str) -> pd.DataFrame:
    """Every phrase of the cluster with this number or name, and the classes it was written for and `kept_by`."""
    table, chosen = read("clusters"), read("properties")
    rows = table[(table["cluster"].astype(str) == wanted) | (table["name"].map(folded) == folded(wanted))]
    if rows.empty:
        raise TraitshotError(f"There is no cluster {wanted!r}. `traitshot inspect clusters` lists them.")
    rows = rows.groupby(["cluster", "name", "text", "centrality"], as_index=False, sort=False).agg(
        written_for=("label", lambda labels: [label for label in labels if label != GENERAL])
    )
    return rows.assign(
        kept_by=rows["text"].map(lambda text: list(chosen.loc[chosen["text"] == text, "label"].unique()))
    )


class Cluster(NamedTuple):
    """`phrases` starts with the most central."""

    cluster: object
    name: str
    phrases: list[str]
    chosen_by: list[str]


def cluster_rows(clusters: pd.DataFrame, properties: pd.DataFrame | None) -> list[Cluster]:
    """The clusters that most classes chose come first."""
    chosen = {} if properties is None or properties.empty else properties.groupby("cluster")["label"].unique().to_dict()
    phrases = clusters.drop_duplicates("text").groupby(["cluster", "name"])["text"]
    rows = [Cluster(cluster, str(name), list(own), list(chosen.get(cluster, []))) for (cluster, name), own in phrases]
    return sorted(rows, key=lambda row: -len(row.chosen_by))


class ClusterMatrix(NamedTuple):
    """`values`, `heat` and `ranks` have a row for each class and a column for each cluster.

    `heat` runs from 0 to 1, and `ranks` is 0 where the class did not choose the cluster.
    """

    measure: str
    names: dict[object, str]
    values: pd.DataFrame
    heat: pd.DataFrame
    ranks: pd.DataFrame

    @classmethod
    def of(cls, scores: pd.DataFrame, clusters: pd.DataFrame, properties: pd.DataFrame) -> "ClusterMatrix":
        """The clusters are in the order of the classes that score them highest, so that the heat lies on a diagonal."""
        measure = scores.columns[-1]
        values = scores.pivot(index="label", columns="cluster", values=measure)
        values = values.iloc[:, values.to_numpy().argmax(0).argsort(kind="stable")]
        ranks = properties.pivot_table("rank", "label", "cluster", "min").reindex_like(values).fillna(0).astype(int)
        low, high = 0 if measure == "score" else scores[measure].min(), scores[measure].max()
        heat = ((values - low) / max(high - low, 1e-9)).clip(0, 1)
        return cls(measure, dict(zip(clusters["cluster"], clusters["name"], strict=True)), values, heat, ranks)

    def only(self, labels: Iterable[str], chosen: bool = False) -> "ClusterMatrix":
        """The rows of these classes and, if `chosen`, the columns of the clusters that they chose."""
        rows = self.ranks[self.ranks.index.isin(list(labels))]
        cells = rows.index, rows.columns[rows.any() | (not chosen)]
        return self._replace(values=self.values.loc[cells], heat=self.heat.loc[cells], ranks=self.ranks.loc[cells])


def properties(read: Read) -> pd.DataFrame:
    """For each class: a `selected` row for each top-M cluster, its `pruned` descriptions, and its confusions."""
    chosen, own = read("properties"), read("descriptions")
    measure = "score" if "score" in chosen else "cosine"
    selected = chosen.groupby(["label", "rank", "cluster"], as_index=False).agg(
        items=("text", list), **{measure: (f"cluster_{measure}", "first")}
    )
    selected = selected.merge(read("clusters")[["cluster", "name"]].drop_duplicates())
    own = own.loc[(own["kind"] == PROPERTY) & own["label"].isin(chosen["label"]), ["label", "text"]]
    own = own.merge(chosen[["label", "text", "rank"]], "left")
    pruned = own[own["rank"].isna()].groupby("label", as_index=False).agg(items=("text", list))
    confused = read("confusions").groupby("label", as_index=False).agg(items=("confused_with", list))
    parts = {"selected": selected, "pruned": pruned, "confused with": confused}
    table = pd.concat([part.assign(role=role) for role, part in parts.items()]).sort_values("label", kind="stable")
    table = table.astype({"rank": "Int64", "cluster": "Int64"})
    return table[["label", "role", "rank", "cluster", "name", measure, "items"]].reset_index(drop=True)


def entities(read: Read) -> pd.DataFrame:
    return read("entities")[["label", "rank", "text", "cosine", "selected"]]


def errors(read: Read) -> pd.DataFrame:
    """The saved model's mistakes, the most confident first."""
    return mistakes(read("predictions")[["path", "label", "predicted", "confidence"]])


def suspects(read: Read) -> pd.DataFrame:
    """The training photos that look mislabelled, the clearest first."""
    if (table := read("suspects")).columns.empty:
        raise TraitshotError(
            "Wrong labels are looked for only among several classes, one a photo. See `inspect errors`."
        )
    return table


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
    "suspects": View(suspects),
    "skipped": View(skipped),
    "unlabelled": View(unlabelled, None),
    "pool": View(pool, "guess"),
}
