"""ECER and its baselines, judged on the same episodes of the test classes."""

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.config.settings import FusionSettings, Settings
from traitshot.core.console import progress
from traitshot.core.features import Features
from traitshot.data.episodes import Episodes, Tasks
from traitshot.data.support import Support
from traitshot.methods.ecer.evaluation.prediction import ecer_predictions, prototype_terms
from traitshot.methods.ecer.evaluation.scoring import episode_accuracy, prototype_predictions
from traitshot.methods.ecer.network.backbones import MAPS
from traitshot.methods.ecer.network.model import ECER
from traitshot.methods.ecer.network.pvsa import entity_mean
from traitshot.methods.registry import method_named
from traitshot.methods.task import Task
from traitshot.traits.summary import ClassTexts

ON_FROZEN_CLIP = ("zero_shot", "fusion")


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
        for name in ON_FROZEN_CLIP:
            predictions[name] = _head_predictions(name, features, semantics, tasks, Settings(fusion=settings))
    return predictions


def _head_predictions(method: str, features: Features, semantics: Tensor, tasks: Tasks, settings: Settings) -> Tensor:
    """Fit a head anew in each episode, on the plain view of its support images."""
    vectors = {name: value for name, value in features.items() if name not in MAPS}
    names, entities = semantics[:, 0], F.normalize(entity_mean(semantics, semantics.any(-1)), dim=-1)
    _, ways, shots = tasks.support.shape
    labels, absent = torch.arange(ways).repeat_interleave(shots), torch.zeros(ways, names.shape[1])
    predictions = []
    with progress(f"Fitting {method}", len(tasks.classes), "episode") as bar:
        for classes, rows, queries in zip(*tasks, strict=True):
            support = Support({name: value[rows.flatten(), None] for name, value in vectors.items()}, labels)
            texts = ClassTexts(names[classes], absent, entities[classes], absent[:0])
            head = method_named(method).fit(Task(support, {"embedding": texts}, settings))
            predictions.append(head.scores({name: value[queries] for name, value in vectors.items()}).argmax(1))
            bar.update()
    return torch.stack(predictions)
