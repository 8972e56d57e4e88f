"""Grouping the pool of properties by meaning (BCT-CLIP, section V-C2)."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from math import log
from textwrap import shorten

import numpy as np
import pandas as pd

from traitshot.config.settings import TraitSettings
from traitshot.traits.rows import GENERAL, PROPERTY
from traitshot.traits.texts import TextEmbeddings

PHRASES_PER_CLUSTER = 10
LARGEST_SHARE = 0.25
FEWEST, FEWEST_OF_PAPER = 8, 5
GENERAL_TRAITS_PER_CLUSTER = 20
STARTS, PHRASES_OF_ALL_STARTS = 10, 2000  # a large pool gets fewer starts, since its best and worst differ less
WORDS_IN_NAME, LONGEST_NAME = 3, 32
PHRASES_ON_MAP = 600
COLUMNS = ["cluster", "name", "text", "label", "source", "centrality"]


def paper_count(classes: int, general_traits: int) -> int:
    """Half the classes, as in the paper, with floors for few classes and for the wide general bank."""
    return max(classes // 2, FEWEST_OF_PAPER, general_traits // GENERAL_TRAITS_PER_CLUSTER)


def cluster_properties(
    descriptions: pd.DataFrame, embeddings: TextEmbeddings | None, classes: int, settings: TraitSettings
) -> pd.DataFrame:
    """The property rows with their `cluster`, its `name`, and their `centrality`, the cosine with its centre.

    The seed is fixed: clusters do not follow the shots.
    """
    pool = descriptions.loc[(descriptions["kind"] == PROPERTY) & (descriptions["weight"] > 0)]
    if pool.empty or embeddings is None:
        return pool[:0].assign(cluster=0, name="", centrality=0.0)[COLUMNS]
    text_of_row, texts = pd.factorize(pool["text"], sort=True)
    vectors, general = embeddings.of(texts).numpy(), (pool["label"] == GENERAL).to_numpy()
    if settings.clusters == "none":
        assigned = np.arange(len(texts))
    elif settings.clusters == "paper":
        assigned = _k_means(vectors, paper_count(classes, int(general.sum())), starts=1)
    else:
        vectors, starts = _centred(vectors), int(np.clip(PHRASES_OF_ALL_STARTS // len(texts), 1, STARTS))
        if settings.clusters == "auto":
            count = max(round(len(texts) / PHRASES_PER_CLUSTER), min(FEWEST, len(texts) // 3), 1)
            owned = pd.Series(text_of_row[~general]).groupby(pool["label"].to_numpy()[~general]).unique()
            assigned = _split(_k_means(vectors, count, starts), vectors, owned, settings.top_m)
        else:
            assigned = _k_means(vectors, settings.clusters, starts)
    centres = _unit(pd.DataFrame(vectors).groupby(assigned).transform("mean").to_numpy())
    centrality = (vectors * centres).sum(1).astype(float).round(4)
    table = pool.assign(cluster=assigned[text_of_row].astype(int), centrality=centrality[text_of_row]).sort_values(
        ["cluster", "centrality", "text", "label"], ascending=[True, False, True, True], ignore_index=True
    )
    phrases = table.drop_duplicates("text").groupby("cluster")["text"].agg(list)
    names = pd.Series(cluster_names(phrases.tolist()), phrases.index)
    return table.assign(name=table["cluster"].map(names))[COLUMNS]


def cluster_names(clusters: Sequence[Sequence[str]]) -> list[str]:
    """The words that recur in each cluster and in few others or, if none does, its first phrase."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    def words(phrase: str) -> dict[str, str]:
        found = re.findall(r"[^\W\d_][\w'-]+", phrase.lower())
        return {word.removesuffix("s"): word for word in found if word not in ENGLISH_STOP_WORDS}

    counts = [Counter(stem for phrase in phrases for stem in words(phrase)) for phrases in clusters]
    spread, names = Counter(stem for own in counts for stem in own), list[str]()
    for phrases, own in zip(clusters, counts, strict=True):
        spelt = {stem: word for phrase in reversed(phrases) for stem, word in words(phrase).items()}
        weights = {stem: count * log((1 + len(clusters)) / spread[stem]) for stem, count in own.items() if count > 1}
        best = sorted(weights, key=lambda stem: -weights[stem])[:WORDS_IN_NAME]
        name = ", ".join(spelt[stem] for stem in best if 2 * weights[stem] >= weights[best[0]])
        names.append(name if name and name not in names else shorten(phrases[0], LONGEST_NAME, placeholder="…"))
    return names


def cluster_map(clusters: pd.DataFrame, embeddings: TextEmbeddings | None) -> pd.DataFrame:
    """The most central phrases of every cluster, with an `x` and a `y` from t-SNE."""
    phrases = clusters.drop_duplicates("text")[["cluster", "name", "text"]]
    phrases = phrases.loc[phrases.groupby("cluster").cumcount().nsmallest(PHRASES_ON_MAP).index.sort_values()]
    points = np.arange(2.0 * len(phrases)).reshape(-1, 2)
    if embeddings and len(phrases) > 3:
        from sklearn.manifold import TSNE

        tsne = TSNE(perplexity=min(15, len(phrases) / 3), max_iter=400, random_state=0)
        points = tsne.fit_transform(_centred(embeddings.of(phrases["text"]).numpy())).astype(float).round(2)
    return phrases.assign(x=points[:, 0], y=points[:, 1])


def _k_means(vectors: np.ndarray, count: int, starts: int) -> np.ndarray:
    from sklearn.cluster import KMeans

    return KMeans(min(count, len(np.unique(vectors, axis=0))), n_init=starts, random_state=0).fit_predict(vectors)


def _split(assigned: np.ndarray, vectors: np.ndarray, owned: Iterable[np.ndarray], top_m: int) -> np.ndarray:
    """Halve clusters until none is too large, and each class's phrases lie in M of them if it has so many."""

    def halve(crowded: np.ndarray) -> None:
        """The two least alike of the `crowded` rows go apart, and the rest of their cluster follows the nearer."""
        likeness = vectors[crowded] @ vectors[crowded].T + 3 * np.eye(len(crowded))
        stays, leaves = crowded[list(np.unravel_index(likeness.argmin(), likeness.shape))]
        moved = (assigned == assigned[stays]) & (vectors @ (vectors[leaves] - vectors[stays]) > 0)
        moved[[stays, leaves]] = False, True
        assigned[moved] = assigned.max() + 1

    def fullest(rows: np.ndarray) -> np.ndarray:
        return rows[assigned[rows] == np.bincount(assigned[rows]).argmax()]

    while len(crowded := fullest(np.arange(len(assigned)))) > max(1, LARGEST_SHARE * len(assigned)):
        halve(crowded)
    for rows in owned:
        while len(set(assigned[rows])) < min(top_m, len(rows)):
            halve(fullest(rows))
    return assigned


def _centred(vectors: np.ndarray) -> np.ndarray:
    """Raw embeddings mostly differ in how near they are to the mean phrase, around which k-means heaps them."""
    return _unit(vectors - vectors.mean(0))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
