"""Which photos to label next."""

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.features import Features
from traitshot.labelling.coverage import cover
from traitshot.methods.head import joint_embedding
from traitshot.model.model import Model


def suggest_rows(photos: pd.DataFrame, features: Features, count: int, model: Model | None = None) -> Tensor:
    """Up to `count` row numbers, best first, and none of a photo that the model was fitted on.

    `photos` has each one's `picture`, and `features` has (photos, ...) from every encoder of the model.
    """
    fresh = ~photos["picture"].duplicated() & (~model.has_seen(photos) if model else True)
    rows = torch.tensor(fresh.to_numpy()).nonzero()[:, 0]
    points = joint_embedding(features)[rows]
    weights = 1.1 - model.predict_proba(features)[0][rows].amax(1) if model else torch.ones(len(rows))
    return rows[cover(F.normalize(points - points.mean(0), dim=-1), count, weights)]
