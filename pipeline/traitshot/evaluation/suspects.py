"""Support photos that look mislabelled."""

import pandas as pd
import torch
from torch.nn import functional as F

from traitshot.data.support import Support
from traitshot.methods.head import joint_embedding

CLEAR_MARGIN = 0.4  # under this, most are merely hard photos


def suspects(support: Support, photos: pd.DataFrame) -> pd.DataFrame:
    """The photos nearer to another class's mean than to that of their own's other groups, by a cosine `margin`."""
    rows, labels = torch.arange(len(support)), support.labels
    vectors = joint_embedding(support.features)[:, 0]
    vectors = F.normalize(vectors - support.class_means(vectors).mean(0), dim=-1)
    sums = support.class_means(vectors) * support.counts[:, None]
    own = F.cosine_similarity(vectors, sums[labels] - support.group_sums(vectors))
    cosines = vectors @ F.normalize(sums, dim=-1).T
    cosines[rows, labels] = -torch.inf
    nearest = cosines.max(1)
    table = photos[["path", "label"]].assign(
        looks_like=pd.Index(sorted(set(photos["label"])))[nearest.indices.numpy()],
        margin=(nearest.values - own).double().numpy().round(4),
    )
    table = table[(table["margin"] > CLEAR_MARGIN) & (support.group_counts[labels] > 2).numpy()]
    return table.sort_values("margin", ascending=False, kind="stable", ignore_index=True)
