"""Grouping the pool of properties by meaning (BCT-CLIP, section V-C2)."""

from typing import Literal

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

from traitshot.traits.texts import TextEmbeddings

MIN_CLUSTERS = 5
GENERAL_TRAITS_A_CLUSTER = 20


def cluster_count(classes: int, general_traits: int) -> int:
    """Half the classes, as in the paper, with floors for few classes and for the wide general bank."""
    return max(classes // 2, MIN_CLUSTERS, general_traits // GENERAL_TRAITS_A_CLUSTER)


def cluster_properties(
    descriptions: pd.DataFrame,
    embeddings: TextEmbeddings,
    classes: int,
    clusters: int | Literal["auto", "none"] = "auto",
) -> pd.DataFrame:
    """The property rows with their `cluster` and their `centrality`, the cosine with its centre.

    With "none", every text is a cluster of its own. The seed is fixed: clusters do not follow the shots.
    """
    pool = descriptions[descriptions["kind"] == "property"].drop(columns="kind")
    text_of_row, texts = pd.factorize(pool["text"], sort=True)
    vectors = embeddings.of(texts).numpy()
    if clusters == "none":
        assigned, centres = np.arange(len(texts)), vectors
    else:
        count = cluster_count(classes, int((pool["label"] == "").sum())) if clusters == "auto" else clusters
        kmeans = KMeans(min(count, len(np.unique(vectors, axis=0))), n_init=1, random_state=0).fit(vectors)
        assigned, centres = kmeans.labels_, kmeans.cluster_centers_
    centres = centres / np.linalg.norm(centres, axis=1, keepdims=True)
    centrality = (vectors * centres[assigned]).sum(1).astype(float).round(4)
    table = pool.assign(cluster=assigned[text_of_row].astype(int), centrality=centrality[text_of_row])
    table = table[["cluster", "text", "label", "source", "centrality"]]
    return table.sort_values(
        ["cluster", "centrality", "text", "label"], ascending=[True, False, True, True], ignore_index=True
    )
