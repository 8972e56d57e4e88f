"""Grouping the pool of properties by meaning (BCT-CLIP, section V-C2)."""

from typing import Literal

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.manifold import TSNE

from traitshot.traits.rows import GENERAL, PROPERTY
from traitshot.traits.texts import TextEmbeddings

MIN_CLUSTERS = 5
GENERAL_TRAITS_A_CLUSTER = 20
PHRASES_ON_MAP = 600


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
    pool = descriptions[descriptions["kind"] == PROPERTY].drop(columns="kind")
    text_of_row, texts = pd.factorize(pool["text"], sort=True)
    vectors = embeddings.of(texts).numpy()
    if clusters == "none":
        assigned, centres = np.arange(len(texts)), vectors
    else:
        count = cluster_count(classes, int((pool["label"] == GENERAL).sum())) if clusters == "auto" else clusters
        kmeans = KMeans(min(count, len(np.unique(vectors, axis=0))), n_init=1, random_state=0).fit(vectors)
        assigned, centres = kmeans.labels_, kmeans.cluster_centers_
    centres = centres / np.linalg.norm(centres, axis=1, keepdims=True)
    centrality = (vectors * centres[assigned]).sum(1).astype(float).round(4)
    table = pool.assign(cluster=assigned[text_of_row].astype(int), centrality=centrality[text_of_row])
    table = table[["cluster", "text", "label", "source", "centrality"]]
    return table.sort_values(
        ["cluster", "centrality", "text", "label"], ascending=[True, False, True, True], ignore_index=True
    )


def cluster_map(clusters: pd.DataFrame, embeddings: TextEmbeddings) -> pd.DataFrame:
    """The most central phrases of every cluster, with an `x` and a `y` from t-SNE."""
    phrases = clusters.drop_duplicates("text")[["cluster", "text"]]
    phrases = phrases.loc[phrases.groupby("cluster").cumcount().nsmallest(PHRASES_ON_MAP).index.sort_values()]
    places = np.arange(2.0 * len(phrases)).reshape(-1, 2)
    if len(phrases) > 3:
        tsne = TSNE(perplexity=min(15, len(phrases) / 3), max_iter=400, random_state=0)
        places = tsne.fit_transform(embeddings.of(phrases["text"]).numpy()).astype(float).round(2)
    return phrases.assign(x=places[:, 0], y=places[:, 1])
