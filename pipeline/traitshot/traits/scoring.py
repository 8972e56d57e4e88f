"""How strongly a photo shows a trait, and how far a class's photos bear a trait out."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.features import Features
from traitshot.core.products import dots
from traitshot.data.support import Support
from traitshot.traits.texts import TextEmbeddings, name_vectors

Embeddings = Mapping[str, TextEmbeddings]

EXTRA_ENCODER_SAY = 2.0  # the backbone has 1
VARIANCE_FLOOR = 0.2  # of the phrases' mean variance: a phrase that hardly varies must not be blown up
FEW_PHRASES = 5
NAME_SAY = 0.6
RIVALRY = 1.5


class TraitScorer(NamedTuple):
    """A linear map from a photo's features to each phrase's score.

    weights: (phrases, dim) under the name of each feature that is read. bias: (phrases,).
    """

    weights: dict[str, Tensor]
    bias: Tensor

    @classmethod
    def standardised(cls, vectors: Mapping[str, Tensor], support: Support) -> "TraitScorer":
        """Each phrase's cosine, standardised over the photos and averaged over the encoders that have read it.

        A raw cosine mostly says how much an encoder likes the phrase. What is left says which photos show it.
        """
        weights, bias = {}, []
        for feature, say in encoder_says(vectors).items():
            phrases, photos = distinctive(vectors[feature]), support.features[feature][:, 0].float()
            centre = support.balance @ photos / len(support)
            covariance = (photos - centre).T * support.balance @ (photos - centre) / len(support)
            variance = (dots(phrases, covariance) * phrases).sum(1)
            floor = VARIANCE_FLOOR * variance.sum() / variance.count_nonzero().clamp_min(1)
            weights[feature] = phrases * (say * (variance + floor).clamp_min(1e-10).rsqrt())[:, None]
            bias.append(-weights[feature] @ centre)
        return cls(weights, torch.stack(bias).sum(0))

    def __call__(self, photos: Features) -> Tensor:
        """Features of (images, ...) -> (images, phrases)."""
        return sum((dots(photos[feature].float(), weight) for feature, weight in self.weights.items()), self.bias)

    def class_means(self, support: Support) -> Tensor:
        """The mean score of each class's photos, as (classes, phrases). A class without photos gets zeros."""
        means = {feature: support.class_means(support.features[feature][:, 0]) for feature in self.weights}
        return self(means) * (support.counts > 0)[:, None]


def encoder_says(vectors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Each encoder's share in each phrase's score, as (phrases,). It has none in a phrase that it has not read."""
    says = {name: own.any(1) * (1.0 if name == "embedding" else EXTRA_ENCODER_SAY) for name, own in vectors.items()}
    total = torch.stack(list(says.values())).sum(0).clamp_min(1)
    return {name: say / total for name, say in says.items()}


def distinctive(vectors: Tensor) -> Tensor:
    """Unit vectors without what the phrases share, such as "leaf". Less is taken from few, and zeros stay zeros."""
    read = vectors.any(1, keepdim=True)
    return F.normalize(vectors - vectors.sum(0) / (read.sum() + FEW_PHRASES), dim=1) * read


def phrase_vectors(texts: Iterable[str], embeddings: Embeddings, support: Support) -> dict[str, Tensor]:
    """From each encoder that the support set has features of."""
    phrases = list(texts)
    return {feature: own.of_any(phrases) for feature, own in embeddings.items() if feature in support.features}


def class_scores(
    texts: Iterable[str], embeddings: Embeddings, support: Support, classes: pd.DataFrame | None = None
) -> Tensor:
    """How much more each class shows each phrase than its rivals do, as (classes, texts) from -1 to 1.

    The photos decide. Given the class table, a phrase's likeness to a class's name counts too, as far as the
    photos bear out the names. Scores are 0 for a class without photos, and if it has no rival with photos.
    """
    phrases, shown = list(texts), support.counts > 0
    vectors, scores = phrase_vectors(phrases, embeddings, support), torch.zeros(support.classes, len(phrases))
    if not (phrases and vectors) or shown.sum() < 2:
        return scores
    means = TraitScorer.standardised(vectors, support).class_means(support)
    if classes is not None:
        names = {feature: name_vectors(classes, embeddings[feature]) for feature in vectors}
        means = means + NAME_SAY * _likeness_to_names(vectors, names, support)
    own = (RIVALRY * means[shown]).double().exp()
    rivals = (own.sum(0) - own).clamp_min(1e-12) / (len(own) - 1)  # a soft maximum over the other classes
    scores[shown] = ((own / rivals).log() / RIVALRY / 2).tanh().float()
    return scores


def judged(descriptions: pd.DataFrame, embeddings: Embeddings, support: Support, classes: pd.DataFrame) -> pd.DataFrame:
    """The rows with their `score`, which is NaN for a general trait and wherever no photos can judge."""
    owners = pd.Index(classes["label"]).get_indexer(pd.Index(descriptions["label"]))
    judgeable = (owners >= 0) & (support.counts.numpy()[owners] > 0)
    judgeable &= bool(embeddings) and int(support.counts.count_nonzero()) > 1
    columns, texts = pd.factorize(descriptions["text"].where(owners >= 0))
    scores = class_scores(texts, embeddings, support, classes).double().numpy()
    table = descriptions.assign(score=float("nan"))
    table.loc[judgeable, "score"] = scores[owners[judgeable], columns[judgeable]].round(3)
    return table


def _likeness_to_names(vectors: dict[str, Tensor], names: dict[str, Tensor], support: Support) -> Tensor:
    """Standardised cosines of (classes, phrases), shrunk by how well the names fit their own photos."""
    names = {feature: own - own.mean(0) for feature, own in names.items()}
    trust = TraitScorer.standardised(names, support).class_means(support).diag()[support.counts > 0].mean()
    likeness = []
    for feature, say in encoder_says(vectors).items():
        cosines = F.normalize(names[feature], dim=1) @ distinctive(vectors[feature]).T
        spread = (cosines.square().sum() / cosines.count_nonzero().clamp_min(1)).sqrt()
        likeness.append(say * cosines / spread.clamp_min(1e-6))
    return trust.clamp(0, 1) * torch.stack(likeness).sum(0)
