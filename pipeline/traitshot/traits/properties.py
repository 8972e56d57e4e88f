"""The dominant properties of each class, chosen by its photos (BCT-CLIP, section V-C3)."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from traitshot.config.settings import TraitSettings
from traitshot.core.errors import TraitshotError
from traitshot.data.support import Support
from traitshot.encoders.encoder import Encoder
from traitshot.traits.bank import Offer, offer
from traitshot.traits.scoring import class_scores
from traitshot.traits.summary import Traits
from traitshot.traits.texts import TextEmbeddings, name_vectors, with_captions

PINNED_MERIT = 1000.0


class Selection(NamedTuple):
    """What the photos chose: the tables, and the embeddings of the properties' captions."""

    properties: pd.DataFrame
    confusions: pd.DataFrame
    captions: TextEmbeddings
    cluster_scores: pd.DataFrame | None = None  # for reading only


class Choice(NamedTuple):
    """Each class's phrases from its top-M clusters, and a row for every class and cluster with what ranked them.

    That is a `score`, or under the paper's selection a `cosine`. `rank` counts from 1, and pairs with a token.
    """

    properties: pd.DataFrame
    clusters: pd.DataFrame


def select(support: Support, traits: Traits, backbone: Encoder, settings: TraitSettings) -> Selection:
    classes, means = traits.classes, support.class_means(support.features["embedding"][:, 0])
    properties, by_cluster = choose(support, traits, settings)
    names = name_vectors(classes, traits.embeddings["embedding"])
    confusions = confusion_classes(classes, means, names, settings.confusions)
    return Selection(properties, confusions, TextEmbeddings.encode(properties["caption"], backbone), by_cluster)


def dominant_properties(support: Support, traits: Traits, settings: TraitSettings) -> pd.DataFrame:
    return choose(support, traits, settings).properties


def choose(support: Support, traits: Traits, settings: TraitSettings) -> Choice:
    """By `traits.selection`, and with the backbone alone."""
    if "embedding" not in traits.embeddings:
        raise TraitshotError("The backbone reads no text, so it cannot select properties. Choose a CLIP backbone.")
    classes, embeddings = traits.classes, traits.embeddings["embedding"]
    if settings.selection == "paper":
        means = support.class_means(support.features["embedding"][:, 0])
        return choose_by_cosine(traits.clusters, embeddings, classes, means, settings.top_m, settings.phrases)
    offered = offer(traits.descriptions, {"embedding": embeddings}, support, classes)
    scores = class_scores(offered.phrases["text"], {"embedding": embeddings}, support, classes)
    return choose_by_score(traits.clusters, offered, scores, classes, settings.top_m, settings.phrases)


def choose_by_score(
    clusters: pd.DataFrame, offered: Offer, scores: Tensor, classes: pd.DataFrame, top_m: int, phrases: int
) -> Choice:
    """The top-M of the clusters that hold phrases on offer to a class, and from each the best of those phrases.

    scores: (classes, phrases). A cluster scores the mean of all its phrases. One in which the photos bear out none of
    the class's own is a last resort, and the user's weights and pins overrule the scores.
    """
    pool = offered.phrases.merge(clusters.drop_duplicates("text")[["text", "cluster"]], "left")
    cluster_of, _ = pd.factorize(pool["cluster"], sort=True, use_na_sentinel=False)
    by_cluster = cluster_scores(scores, torch.tensor(cluster_of))
    merits = (scores * offered.weights + PINNED_MERIT * offered.pinned).where(offered.weights > 0, -torch.inf)
    kept = []
    for number, (label, own) in enumerate(zip(classes["label"], merits.numpy(), strict=True)):
        groups: dict[int, list[int]] = {}
        for row in (-own).argsort(kind="stable")[: np.isfinite(own).sum()]:
            group = groups.setdefault(cluster_of[row], [])
            if not group or (own[row] > 0 and len(group) < phrases):
                group.append(row)
        if not groups:
            raise TraitshotError(f"Every trait that class {label!r} could have is banned. Give it one of its own.")
        first = np.array([rows[0] for rows in groups.values()])
        standing = by_cluster[number, list(groups)].numpy() + (own[first] - scores[number].numpy()[first])
        best = np.lexsort((-standing, own[first] <= 0))[:top_m]
        kept.append([groups[cluster_of[first[at]]] for at in sorted(best, key=lambda at: -standing[at])])
    return _choice(pool, classes, kept, top_m, "score", scores, by_cluster)


def cluster_scores(similarity: Tensor, cluster_of: Tensor) -> Tensor:
    """Mean cosine between each class's photos and each cluster's traits (BCT-CLIP Eq. 4).

    similarity: (classes, traits), already averaged over the class's photos. Returns (classes, clusters).
    """
    sizes = cluster_of.bincount()
    return torch.zeros(len(similarity), len(sizes)).index_add_(1, cluster_of, similarity) / sizes


def choose_by_cosine(
    clusters: pd.DataFrame,
    embeddings: TextEmbeddings,
    classes: pd.DataFrame,
    class_means: Tensor,
    top_m: int,
    phrases: int,
) -> Choice:
    """The paper's selection: each class's top-M clusters and, from each, the `phrases` texts nearest to its photos.

    class_means: (classes, dim), the mean unit embedding of each class's photos.
    """
    pool = clusters.drop_duplicates("text").reset_index(drop=True)
    cluster_of, _ = pd.factorize(pool["cluster"], sort=True)
    cosines = class_means @ embeddings.of(pool["text"]).T
    by_cluster, members = cluster_scores(cosines, torch.tensor(cluster_of)), pool.groupby(cluster_of).indices
    ranked = by_cluster.argsort(descending=True, stable=True)[:, :top_m].tolist()
    kept = [
        [sorted(map(int, members[cluster]), key=lambda row: -own[row])[:phrases] for cluster in best]
        for own, best in zip(cosines.numpy(), ranked, strict=True)
    ]
    return _choice(pool, classes, kept, top_m, "cosine", cosines, by_cluster)


def _choice(
    pool: pd.DataFrame,
    classes: pd.DataFrame,
    kept: list[list[list[int]]],
    top_m: int,
    measure: str,
    by_phrase: Tensor,
    by_cluster: Tensor,
) -> Choice:
    """kept: for each class, its clusters' rows of `pool`, best first. With fewer than M, the best serve again."""
    cluster_of, cluster_ids = pd.factorize(pool["cluster"], sort=True, use_na_sentinel=False)
    cells = [
        (number, rank + 1, row)
        for number, groups in enumerate(kept)
        for rank in range(top_m)
        for row in groups[rank % len(groups)]
    ]
    owners, ranks, rows = map(list, zip(*cells, strict=True))
    properties = pool.iloc[rows].assign(
        label=classes["label"].to_numpy()[owners],
        rank=ranks,
        **{f"cluster_{measure}": by_cluster[owners, cluster_of[rows].tolist()].double().numpy()},
        **{measure: by_phrase[owners, rows].double().numpy()},
    )
    properties = properties[["label", "rank", "cluster", f"cluster_{measure}", "text", measure, "source"]]
    pairs = pd.MultiIndex.from_product([classes["label"], cluster_ids], names=["label", "cluster"]).to_frame(
        index=False
    )
    pairs[measure] = by_cluster.flatten().double().numpy()
    return Choice(with_captions(properties.reset_index(drop=True).round(4), classes), pairs.round(4))


def confusion_classes(classes: pd.DataFrame, class_means: Tensor, names: Tensor, count: int) -> pd.DataFrame:
    """The other classes that zero-shot CLIP scores highest on each class's photos (BCT-CLIP, section V-D)."""
    scores = (class_means @ names.T).fill_diagonal_(-torch.inf)
    top, labels = scores.topk(min(count, len(classes) - 1)), classes["label"].tolist()
    rows = [
        (label, rank, labels[other], round(score, 4))
        for label, others, values in zip(labels, top.indices.tolist(), top.values.tolist(), strict=True)
        for rank, (other, score) in enumerate(zip(others, values, strict=True), 1)
    ]
    return pd.DataFrame(rows, columns=["label", "rank", "confused_with", "cosine"])
