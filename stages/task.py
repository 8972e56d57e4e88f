"""The task that `traitshot fit` gives a method, from earlier stages' outputs."""

from collections.abc import Sequence

import pandas as pd
import torch

from stages.inputs import read_support, read_traits
from stages.stage import ARTIFACTS, read
from traitshot.config.settings import Settings
from traitshot.core.features import Features, gathered, plain_view
from traitshot.encoders.shards import read_shards
from traitshot.methods.needs import needed_by
from traitshot.methods.task import Task
from traitshot.model.fitting import task_of


def read_task(methods: Sequence[str], settings: Settings, unlabelled: Features | None = None) -> Task:
    support = read_support(needed_by(settings, *methods).features)
    return task_of(support, read_traits(), settings, unlabelled, read("support")["picture"])


def read_pool() -> tuple[pd.DataFrame, Features | None]:
    """The unlabelled photos that are not in the support set, and their features if there are any."""
    photos = read("unlabelled_features/photos")
    kept = ~photos["picture"].isin(read("support")["picture"])
    features = gathered(map(plain_view, read_shards(ARTIFACTS / "unlabelled_features")), len(photos))
    rows = torch.tensor(kept.tolist())
    return photos[kept], {name: value[rows] for name, value in features.items()} if kept.any() else None
