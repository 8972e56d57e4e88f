"""Which photos to label next."""

from collections.abc import Iterator

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.features import Features, gathered
from traitshot.core.products import dots
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.shards import rebatched
from traitshot.labelling.coverage import cover
from traitshot.methods.unlabelled.space import Space
from traitshot.model.locating import joined_with, patch_scores
from traitshot.model.model import Model
from traitshot.model.pool import Pool

LEAST_WEIGHT = 0.4
"""What a photo counts of which the model is sure. The most doubtful count 1 more."""

SMALLEST_SHARE = 0.001
"""Every group of similar photos counts about the same, so that rare classes are found, down to this share."""


def with_suggestions(pool: Pool, extractor: Extractor, count: int, model: Model | None = None) -> pd.DataFrame:
    """`pool.photos` with any model's `guess` and `confidence`, and a `rank` for up to `count` that it has not seen.

    The store keeps the features.
    """
    photos, chances = pool.photos, []

    def vectors() -> Iterator[Features]:
        paths = photos["path"].tolist()
        details = patch_scores(model, paths, pool.read, extractor.backbone.runtime) if model else {}
        for batch in joined_with(rebatched(extractor.features(paths, pool.read)), details):
            if model:
                chances.append(model.predict_proba(batch)[0])
            yield {name: value for name, value in batch.items() if value.ndim == 2 and name not in details}

    features = gathered(vectors(), len(photos))
    if model is None:
        rows, photos = choose(features, torch.ones(len(photos), dtype=torch.bool), count), photos.assign(guess="")
    else:
        probabilities, offered = torch.cat(chances), torch.tensor(~model.has_seen(photos).to_numpy())
        guesses, confidence = model.answers(probabilities)
        rows = choose(features, offered, count, rival_chances(probabilities, model.multi_label), model.evidence.photos)
        photos = photos.assign(guess=guesses, confidence=confidence)
    chosen = photos.iloc[rows.tolist()]
    return photos.assign(rank=pd.Series(range(len(chosen)), chosen.index, float))


def rival_chances(probabilities: Tensor, multi_label: bool) -> Tensor:
    """Probabilities that sum to 1, for `choose`. With several labels, the two sides of a photo's least sure class."""
    if not multi_label:
        return probabilities
    doubt = probabilities.minimum(1 - probabilities).amax(1)
    return torch.stack([1 - doubt, doubt], 1)


def choose(
    features: Features,
    offered: Tensor,
    count: int,
    probabilities: Tensor | None = None,
    labelled: Tensor | None = None,
    space: Space | None = None,
) -> Tensor:
    """The `offered` photos that best stand for the groups which no label covers yet, and for the doubtful ones.

    A group of confident mistakes lies far from every label, so it is found although the model has no doubt.
    `labelled` has the backbone's embeddings of the labelled photos. The most similar photo here stands for each.
    `space` spares the work of making that of these `features` again.
    """
    space = space or Space(features)
    graph, points = space.graph(), space.directions(space.points)
    points, weights = F.normalize(points + graph @ points, dim=-1), torch.ones(len(points))
    if probabilities is not None:
        best = ((probabilities + graph @ probabilities) / 2).topk(2).values
        weights += LEAST_WEIGHT - (best[:, 0] - best[:, 1])
    known = points[:0]
    if labelled is not None and len(labelled):
        embeddings = features["embedding"].float()
        known = points[torch.cat([dots(part.float(), embeddings).argmax(1) for part in labelled.split(512)])]
    weights /= _group_shares(points, points[space.blocks[0]]) + SMALLEST_SHARE
    rows = offered.nonzero()[:, 0]
    return rows[cover(points[rows], weights[rows], known, count)]


def _group_shares(points: Tensor, sample: Tensor) -> Tensor:
    """Roughly what share of the pile looks like each photo."""
    return torch.cat([dots(part, sample).clamp_min_(0).pow_(3).mean(1) for part in points.split(4096)])
