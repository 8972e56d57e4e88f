"""ECER's predictions in episodes. Nothing here is given a query's label, or lets a query see any text."""

from typing import NamedTuple

import torch
from torch import Tensor

from traitshot.core.features import Features
from traitshot.data.episodes import Tasks
from traitshot.methods.ecer.evaluation.scoring import nearest
from traitshot.methods.ecer.network.model import ECER


class Terms(NamedTuple):
    """`embeddings` is (images, dim). The two terms of each prototype are (episodes, ways, dim)."""

    embeddings: Tensor
    visual: Tensor
    semantic: Tensor


def prototype_terms(network: ECER, features: Features, semantics: Tensor, tasks: Tasks) -> Terms:
    """PVSA runs once for each support image, however many episodes it is in."""
    pairs = torch.stack([tasks.support, tasks.classes[..., None].expand_as(tasks.support)], -1)
    distinct, places = pairs.flatten(0, 2).unique(dim=0, return_inverse=True)
    semantic = network.semantic_terms(features, distinct[:, 0], distinct[:, 1], semantics)
    embeddings = network.space(features["embedding"])
    visual, semantic = embeddings[tasks.support].mean(2), semantic[places.view_as(tasks.support)].mean(2)
    return Terms(embeddings, visual, network.trusted(semantic, visual, semantics, tasks.classes))


def ecer_predictions(network: ECER, terms: Terms, tasks: Tasks) -> Tensor:
    """Each query's class among its episode's ways, as (episodes, queries)."""
    return nearest(terms.embeddings, network.prototypes(terms.visual, terms.semantic, tasks.support.shape[2]), tasks)
