"""Which photos to label next."""

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.features import Features
from traitshot.core.products import dots
from traitshot.labelling.coverage import cover
from traitshot.methods.needs import LARGE_OUTPUTS
from traitshot.methods.unlabelled.space import Space, parts_of
from traitshot.model.model import Model

LEAST_WEIGHT = 0.4
"""What a photo counts of which the model is sure. The most doubtful count 1 more."""

RARITY = 0.0


def suggest_rows(
    photos: pd.DataFrame,
    features: Features,
    count: int,
    model: Model | None = None,
    probabilities: Tensor | None = None,
) -> Tensor:
    """Up to `count` row numbers, best first, and none of a photo that the model was fitted on.

    `photos` has each one's `picture`, and `features` has (photos, ...) from every encoder of the model.
    A model that reads patches must be given its `probabilities`.
    """
    fresh = ~photos["picture"].duplicated()
    if model is None:
        return choose(features, torch.tensor(fresh.to_numpy()), count)
    if probabilities is None:
        probabilities = torch.cat([model.predict_proba(part)[0] for part in parts_of(features)])
    fresh &= ~model.has_seen(photos)
    return choose(features, torch.tensor(fresh.to_numpy()), count, probabilities, model.evidence.photos)


def choose(
    features: Features, offered: Tensor, count: int, probabilities: Tensor | None = None, labelled: Tensor | None = None
) -> Tensor:
    """The `offered` photos that best stand for the groups which no label covers yet, and for the doubtful ones.

    A group of confident mistakes lies far from every label, so it is found although the model has no doubt.
    `labelled` has the backbone's embeddings of the labelled photos. The most similar photo here stands for each.
    """
    space = Space({name: value for name, value in features.items() if name not in LARGE_OUTPUTS})
    graph, points = space.graph(), space.directions(space.points)
    points, weights = F.normalize(points + graph @ points, dim=-1), torch.ones(len(points))
    if probabilities is not None:
        best = ((probabilities + graph @ probabilities) / 2).topk(2).values
        weights += LEAST_WEIGHT - (best[:, 0] - best[:, 1])
    known = points[:0]
    if labelled is not None:
        embeddings = features["embedding"].float()
        known = points[torch.cat([dots(part.float(), embeddings).argmax(1) for part in labelled.split(512)])]
    if RARITY:
        weights = weights * (4 * (points @ points[:2500].T - 1)).exp().mean(1) ** -RARITY
    rows = offered.nonzero()[:, 0]
    return rows[cover(points[rows], weights[rows], known, count)]
