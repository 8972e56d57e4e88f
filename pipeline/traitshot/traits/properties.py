"""The dominant properties of each class, chosen by its photos (BCT-CLIP, section V-C3)."""

from typing import NamedTuple

import pandas as pd
import torch
from torch import Tensor

from traitshot.config.settings import TraitSettings
from traitshot.data.support import Support
from traitshot.encoders.encoder import Encoder
from traitshot.traits.summary import Traits
from traitshot.traits.texts import TextEmbeddings, name_vectors, with_captions


class Selection(NamedTuple):
    """What the photos chose: the two tables, and the embeddings of the properties' captions."""

    properties: pd.DataFrame
    confusions: pd.DataFrame
    captions: TextEmbeddings


def select(support: Support, traits: Traits, backbone: Encoder, settings: TraitSettings) -> Selection:
    classes, clusters, embeddings = traits.classes, traits.clusters, traits.embeddings["embedding"]
    means = support.class_means(support.features["embedding"][:, 0])
    properties = select_properties(clusters, embeddings, classes, means, settings.top_m, settings.phrases)
    confusions = confusion_classes(classes, means, name_vectors(classes, embeddings), settings.confusions)
    return Selection(properties, confusions, TextEmbeddings.encode(properties["caption"], backbone))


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
    """Each class's top-M clusters and, from each, the `phrases` texts nearest to its photos.

    class_means: (classes, dim), the mean unit embedding of each class's photos. `rank` counts from 1 and
    pairs a cluster with a property token. With fewer than M clusters, the best ones serve again.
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
    columns = ["label", "rank", "cluster", "cluster_score", "text", "score", "source"]
    return with_captions(pd.DataFrame(rows, columns=columns).round(4), classes)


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
