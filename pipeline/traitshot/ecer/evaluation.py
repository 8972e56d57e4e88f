"""ECER and its baselines, judged on the same episodes of the test classes."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.config.settings import FusionSettings
from traitshot.core.console import progress
from traitshot.data.episodes import Episodes, Tasks
from traitshot.ecer.backbones import MAPS
from traitshot.ecer.network import ECER
from traitshot.ecer.prediction import ecer_predictions, prototype_terms
from traitshot.ecer.pvsa import entity_mean
from traitshot.ecer.scoring import episode_accuracy, prototype_predictions
from traitshot.encoders.features import Features
from traitshot.heads.base import Head
from traitshot.heads.baselines import zero_shot
from traitshot.heads.fusion.head import fusion
from traitshot.support import ClassTexts, Support


def evaluate_episodes(
    network: ECER, features: Features, semantics: Tensor, episodes: Episodes, settings: FusionSettings
) -> dict[str, dict[str, float]]:
    """Each method's `accuracy` and `ci95`. The answers are read only here, after every prediction is made."""
    predictions = predict_episodes(network, features, semantics, episodes.tasks, settings)
    return {method: episode_accuracy(predicted, episodes.answers) for method, predicted in predictions.items()}


def predict_episodes(
    network: ECER, features: Features, semantics: Tensor, tasks: Tasks, settings: FusionSettings
) -> dict[str, Tensor]:
    """Each method's (episodes, queries). The methods that need CLIP's own features join in when it is the backbone."""
    terms = prototype_terms(network, features, semantics, tasks)
    predictions = {
        "ecer": ecer_predictions(network, terms, tasks),
        "prototype": prototype_predictions(terms.embeddings, tasks),
    }
    if network.blueprint.architecture.frozen:
        predictions["zero_shot"] = _head_predictions("zero_shot", zero_shot.fit, features, semantics, tasks)
        predictions["fusion"] = _head_predictions(
            "fusion", partial(fusion, settings=settings), features, semantics, tasks
        )
    return predictions


def _head_predictions(
    method: str, fit: Callable[[Support, ClassTexts], Head], features: Features, semantics: Tensor, tasks: Tasks
) -> Tensor:
    """Fit a head anew in each episode, on the plain view of its support images."""
    vectors = {name: value for name, value in features.items() if name not in MAPS}
    names, entities = semantics[:, 0], F.normalize(entity_mean(semantics, semantics.any(-1)), dim=-1)
    _, ways, shots = tasks.support.shape
    labels, absent = torch.arange(ways).repeat_interleave(shots), torch.zeros(ways, names.shape[1])
    predictions = []
    with progress(f"Fitting {method}", len(tasks.classes), "episode") as bar:
        for classes, rows, queries in zip(*tasks, strict=True):
            support = Support({name: value[rows.flatten(), None] for name, value in vectors.items()}, labels)
            head = fit(support, ClassTexts(names[classes], absent, absent, entities[classes]))
            predictions.append(head.scores({name: value[queries] for name, value in vectors.items()}).argmax(1))
            bar.update()
    return torch.stack(predictions)
