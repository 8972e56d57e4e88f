"""The dominant properties of each class, chosen by its photos (BCT-CLIP, section V-C3)."""

from typing import NamedTuple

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

COLUMNS = ["label", "rank", "cluster", "cluster_score", "text", "score", "source"]
PINNED_MERIT = 1000.0


class Selection(NamedTuple):
    """What the photos chose: the two tables, and the embeddings of the properties' captions."""

    properties: pd.DataFrame
    confusions: pd.DataFrame
    captions: TextEmbeddings


def select(support: Support, traits: Traits, backbone: Encoder, settings: TraitSettings) -> Selection:
    classes, means = traits.classes, support.class_means(support.features["embedding"][:, 0])
    properties = dominant_properties(support, traits, settings)
    names = name_vectors(classes, traits.embeddings["embedding"])
    confusions = confusion_classes(classes, means, names, settings.confusions)
    return Selection(properties, confusions, TextEmbeddings.encode(properties["caption"], backbone))


def dominant_properties(support: Support, traits: Traits, settings: TraitSettings) -> pd.DataFrame:
    """Each class's phrases under `traits.selection`. `rank` counts from 1, and pairs them with a property token."""
    if "embedding" not in traits.embeddings:
        raise TraitshotError("The backbone reads no text, so it cannot select properties. Choose a CLIP backbone.")
    classes, embeddings = traits.classes, traits.embeddings["embedding"]
    if settings.selection == "paper":
        means = support.class_means(support.features["embedding"][:, 0])
        return select_properties(traits.clusters, embeddings, classes, means, settings.top_m, settings.phrases)
    offered = offer(traits.descriptions, {"embedding": embeddings}, support, classes)
    scores = class_scores(offered.phrases["text"], {"embedding": embeddings}, support, classes)
    return discriminative_properties(traits.clusters, offered, scores, classes, settings.top_m, settings.phrases)


def discriminative_properties(
    clusters: pd.DataFrame, offered: Offer, scores: Tensor, classes: pd.DataFrame, top_m: int, phrases: int
) -> pd.DataFrame:
    """The top-M clusters of the phrases on offer to each class, by their (classes, phrases) `scores`."""
    pool = offered.phrases.merge(clusters.drop_duplicates("text")[["text", "cluster"]], "left")
    texts, sources, cluster_of = (pool[column].tolist() for column in ("text", "source", "cluster"))
    merits = (scores * offered.weights + PINNED_MERIT * offered.pinned).where(offered.weights > 0, -torch.inf)
    rows = []
    for label, own_merits, own in zip(classes["label"], merits, scores, strict=True):
        count = max(int((own_merits > 0).sum()), min(top_m, int(own_merits.isfinite().sum())))
        if not count:
            raise TraitshotError(f"Every trait that class {label!r} could have is banned. Give it one of its own.")
        best_first = own_merits.argsort(descending=True, stable=True)[:count].tolist()
        for rank, group in enumerate(_groups(best_first, cluster_of, top_m, phrases), 1):
            choice = (label, rank, cluster_of[group[0]], float(own[group].mean()))
            rows += [(*choice, texts[row], float(own[row]), sources[row]) for row in group]
    return with_captions(pd.DataFrame(rows, columns=COLUMNS).round(4), classes)


def _groups(best_first: list[int], cluster_of: list[int], count: int, size: int) -> list[list[int]]:
    """The first rows of the first clusters. With too few clusters the largest is halved, so that tokens differ."""
    members: dict[int, list[int]] = {}
    for row in best_first:
        members.setdefault(cluster_of[row], []).append(row)
    groups = list(members.values())[:count]
    while len(groups) < min(count, len(best_first)):
        largest = max(groups, key=len)
        groups.append(largest[(half := min(size, (len(largest) + 1) // 2)) :])
        del largest[half:]
    return [groups[rank % len(groups)][:size] for rank in range(count)]


def cluster_scores(similarity: Tensor, cluster_of: Tensor) -> Tensor:
    """Mean cosine between each class's photos and each cluster's traits (BCT-CLIP Eq. 4).

    similarity: (classes, traits), already averaged over the class's photos. Returns (classes, clusters).
    """
    sizes = cluster_of.bincount()
    return torch.zeros(len(similarity), len(sizes)).index_add_(1, cluster_of, similarity) / sizes


def select_properties(
    clusters: pd.DataFrame,
    embeddings: TextEmbeddings,
    classes: pd.DataFrame,
    class_means: Tensor,
    top_m: int,
    phrases: int,
) -> pd.DataFrame:
    """The paper's selection: each class's top-M clusters and, from each, the `phrases` texts nearest to its photos.

    class_means: (classes, dim), the mean unit embedding of each class's photos. With fewer than M clusters, the
    best ones serve again.
    """
    pool = clusters.drop_duplicates("text").reset_index(drop=True)
    cluster_of, cluster_ids = pd.factorize(pool["cluster"], sort=True)
    similarity = class_means @ embeddings.of(pool["text"]).T
    scores = cluster_scores(similarity, torch.tensor(cluster_of))
    members = pool.groupby(cluster_of).indices
    texts, sources = pool["text"].tolist(), pool["source"].tolist()
    rows = []
    for label, own_scores, own_similarity in zip(classes["label"], scores, similarity.numpy(), strict=True):
        best = own_scores.argsort(descending=True, stable=True).tolist()
        for rank in range(top_m):
            cluster = best[rank % len(best)]
            nearest = sorted(members[cluster], key=lambda row: -own_similarity[row])[:phrases]
            choice = (label, rank + 1, cluster_ids[cluster], float(own_scores[cluster]))
            rows += [(*choice, texts[row], float(own_similarity[row]), sources[row]) for row in nearest]
    return with_captions(pd.DataFrame(rows, columns=COLUMNS).round(4), classes)


def confusion_classes(classes: pd.DataFrame, class_means: Tensor, names: Tensor, count: int) -> pd.DataFrame:
    """The other classes that zero-shot CLIP scores highest on each class's photos (BCT-CLIP, section V-D)."""
    scores = (class_means @ names.T).fill_diagonal_(-torch.inf)
    top, labels = scores.topk(min(count, len(classes) - 1)), classes["label"].tolist()
    rows = [
        (label, rank, labels[other], round(score, 4))
        for label, others, values in zip(labels, top.indices.tolist(), top.values.tolist(), strict=True)
        for rank, (other, score) in enumerate(zip(others, values, strict=True), 1)
    ]
    return pd.DataFrame(rows, columns=["label", "rank", "confused_with", "score"])
