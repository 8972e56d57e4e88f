"""How strongly a photo shows a trait, and how far a class's photos bear a trait out."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import pandas as pd
import torch
from torch import Tensor

from traitshot.core.features import Features
from traitshot.data.support import Support
from traitshot.traits.texts import TextEmbeddings


class TraitScorer(NamedTuple):
    """Each phrase's cosine with a photo, standardised over some photos and averaged over the encoders.

    A raw cosine mostly says how much the encoder likes the phrase. What is left says which photos show it.
    weights: (traits, dim) under the name of the feature that they read. bias: (traits,).
    """

    weights: dict[str, Tensor]
    bias: Tensor

    @classmethod
    def standardised(cls, vectors: Mapping[str, Tensor], photos: Features) -> "TraitScorer":
        weights = {}
        for name, own in vectors.items():
            spread = (photos[name].float() @ own.T).std(0, correction=0).clamp_min(1e-6)
            weights[name] = own / spread[:, None] / len(vectors)
        return cls(weights, -cls(weights, torch.zeros(()))(photos).mean(0))

    def __call__(self, photos: Features) -> Tensor:
        """Features of (images, ...) -> (images, traits)."""
        return sum((photos[name].float() @ weight.T for name, weight in self.weights.items()), self.bias)


def class_scores(texts: Iterable[str], embeddings: Mapping[str, TextEmbeddings], support: Support) -> Tensor:
    """How far each class's photos show each phrase more than the other classes' do: (classes, texts), -1 to 1.

    A class without photos gets zeros.
    """
    phrases = list(texts)
    photos = {name: support.features[name][:, 0] for name in embeddings if name in support.features}
    scorer = TraitScorer.standardised({name: embeddings[name].of(phrases) for name in photos}, photos)
    return support.class_means(scorer(photos)).tanh()


def judged(
    descriptions: pd.DataFrame, embeddings: Mapping[str, TextEmbeddings], support: Support, labels: Iterable[str]
) -> pd.DataFrame:
    """The rows with their `score`, which is NaN for a general trait and for a class without photos.

    labels: those of the class table, in order.
    """
    owners = torch.tensor(pd.Index(list(labels)).get_indexer(pd.Index(descriptions["label"])))
    scores = class_scores(descriptions["text"], embeddings, support)[owners, torch.arange(len(owners))]
    scores = scores.where((owners >= 0) & (support.counts[owners] > 0), torch.nan)
    return descriptions.assign(score=scores.double().numpy().round(3))
