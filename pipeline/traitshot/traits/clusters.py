"""Grouping the pool of properties by meaning (BCT-CLIP, section V-C2)."""

from typing import Literal

import numpy as np
import pandas as pd

from traitshot.traits.rows import GENERAL, PROPERTY
from traitshot.traits.texts import TextEmbeddings

MIN_CLUSTERS = 5
GENERAL_TRAITS_PER_CLUSTER = 20
PHRASES_ON_MAP = 600
COLUMNS = ["cluster", "text", "label", "source", "centrality"]


def cluster_count(classes: int, general_traits: int) -> int:
    """Half the classes, as in the paper, with floors for few classes and for the wide general bank."""
    return max(classes // 2, MIN_CLUSTERS, general_traits // GENERAL_TRAITS_PER_CLUSTER)


def cluster_properties(
    descriptions: pd.DataFrame,
    embeddings: TextEmbeddings | None,
    classes: int,
    clusters: int | Literal["auto", "none"] = "auto",
) -> pd.DataFrame:
    """The property rows with their `cluster` and their `centrality`, the cosine with its centre.

    With "none", every text is a cluster of its own. The seed is fixed: clusters do not follow the shots.
    """
    pool = descriptions.loc[(descriptions["kind"] == PROPERTY) & (descriptions["weight"] > 0)]
    if pool.empty or embeddings is None:
        return pool[:0].assign(cluster=0, centrality=0.0)[COLUMNS]
    text_of_row, texts = pd.factorize(pool["text"], sort=True)
    vectors = embeddings.of(texts).numpy()
    if clusters == "none":
        assigned, centres = np.arange(len(texts)), vectors
    else:
        from sklearn.cluster import KMeans

        count = cluster_count(classes, int((pool["label"] == GENERAL).sum())) if clusters == "auto" else clusters
        kmeans = KMeans(min(count, len(np.unique(vectors, axis=0))), n_init=1, random_state=0).fit(vectors)
        assigned, centres = kmeans.labels_, kmeans.cluster_centers_
    centres = centres / np.linalg.norm(centres, axis=1, keepdims=True)
    centrality = (vectors * centres[assigned]).sum(1).astype(float).round(4)
    table = pool.assign(cluster=assigned[text_of_row].astype(int), centrality=centrality[text_of_row])
    return table[COLUMNS].sort_values(
        ["cluster", "centrality", "text", "label"], ascending=[True, False, True, True], ignore_index=True
    )


def cluster_map(clusters: pd.DataFrame, embeddings: TextEmbeddings | None) -> pd.DataFrame:
    """The most central phrases of every cluster, with an `x` and a `y` from t-SNE."""
    phrases = clusters.drop_duplicates("text")[["cluster", "text"]]
    phrases = phrases.loc[phrases.groupby("cluster").cumcount().nsmallest(PHRASES_ON_MAP).index.sort_values()]
    points = np.arange(2.0 * len(phrases)).reshape(-1, 2)
    if embeddings and len(phrases) > 3:
        from sklearn.manifold import TSNE

        tsne = TSNE(perplexity=min(15, len(phrases) / 3), max_iter=400, random_state=0)
        points = tsne.fit_transform(embeddings.of(phrases["text"]).numpy()).astype(float).round(2)
    return phrases.assign(x=points[:, 0], y=points[:, 1])
