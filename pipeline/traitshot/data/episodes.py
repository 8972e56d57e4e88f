"""N-way K-shot episodes: which classes meet, and which of their images are the support and the queries."""

from typing import NamedTuple

import torch
from torch import Tensor

from traitshot.core.errors import TraitshotError

FITTING_QUERIES = 15


class Tasks(NamedTuple):
    """All that a method may know of some episodes. `support` and `queries` hold rows of the image set.

    classes: (episodes, ways), support: (episodes, ways, shots), queries: (episodes, queries), in random order.
    """

    classes: Tensor
    support: Tensor
    queries: Tensor


class Episodes(NamedTuple):
    """`answers` (episodes, queries) gives each query's class, as its place among the episode's ways."""

    tasks: Tasks
    answers: Tensor


def draw_episodes(labels: Tensor, count: int, ways: int, shots: int, queries: int, random: torch.Generator) -> Episodes:
    """Draw classes, then `shots` + `queries` images of each, all without replacement.

    labels: (images,), class numbers with none missing. One seed gives the same classes and queries for
    any number of shots.
    """
    sizes = labels.bincount()
    if len(sizes) < ways:
        raise TraitshotError(f"{ways}-way episodes need {ways} classes, and there are {len(sizes)}. Use fewer ways.")
    if (smallest := int(sizes.min())) < shots + queries:
        raise TraitshotError(
            f"Episodes of {shots} shots and {queries} queries need {shots + queries} images per class, "
            f"and the smallest class has {smallest}. Use fewer shots or queries."
        )
    classes = torch.rand(count, len(sizes), generator=random).topk(ways).indices
    draws = torch.rand(count, ways, int(sizes.max()), generator=random)
    places = draws.masked_fill(torch.arange(draws.shape[-1]) >= sizes[classes, None], -1).topk(queries + shots).indices
    rows = labels.argsort(stable=True)[(sizes.cumsum(0) - sizes)[classes, None] + places]
    order = torch.rand(count, ways * queries, generator=random).argsort()
    tasks = Tasks(classes, rows[..., queries:], rows[..., :queries].flatten(1).gather(1, order))
    return Episodes(tasks, order // queries)


def draw_fitting(labels: Tensor, count: int, ways: int, random: torch.Generator) -> Episodes:
    """One-shot episodes for training and validation, which shrink to fit a small data set."""
    sizes = labels.bincount()
    queries = max(1, min(FITTING_QUERIES, int(sizes.min()) - 1))
    return draw_episodes(labels, count, min(ways, len(sizes)), 1, queries, random)
