"""Weighing a detector against the head that sees the whole photo, on photos that neither had seen."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.features import Features
from traitshot.core.tensors import State
from traitshot.methods.head import Head
from traitshot.methods.method import Method
from traitshot.methods.patch_head import PATCH_SCORES, PatchHead
from traitshot.methods.task import Task
from traitshot.model.calibrating import calibrate
from traitshot.model.calibration import Calibration
from traitshot.model.held_out import fold_task
from traitshot.model.model import Model
from traitshot.model.multi_label import calibrate_labels
from traitshot.model.wording import judge_words
from traitshot.patches.learning import Learned

WHOLE, HELD_OUT = "whole_scores", "held_out"
SPREADS = (1.0, 1.2, 3.0, 1.0)
"""How far the photos may move the logarithms of the two weights, the detector's threshold, and each class's own."""

USUAL_MARGIN = 2.0
"""How far over the scores of photos without any detail the threshold is expected."""

NOVELTY = 3.0
"""New photos without a detail score higher than held-out ones, by about this over the root of their number."""


class Stored(Head):
    """Stands for a head whose scores were worked out by cross-validation."""

    def scores(self, features: Features) -> Tensor:
        return features[WHOLE]


def blended(
    model: Model, method: Method, task: Task, learned: Learned, suggested: Tensor, weights: tuple[float, float]
) -> Model:
    """`weights` are what the detector and the whole photo are expected to count before any photo is held out.

    The new calibration repeats the weighing on each fold.
    """
    support, calibration = task.support, model.manifest.calibration
    whole, held_out = model.head.scores(support.plain(torch.arange(len(support)))), torch.zeros(len(support)).bool()
    for part, rows in support.folds(math.inf):
        own = method.fit_fold(fold_task(replace(task, unlabelled=None), part, rows))
        whole[rows], held_out[rows] = own.scores(support.plain(rows)), True
    added = {WHOLE: whole, HELD_OUT: held_out, PATCH_SCORES: learned.scores}
    support = replace(support, features=support.features | {name: own[:, None] for name, own in added.items()})
    task, stored = replace(task, support=support, unlabelled=None), Stored({})
    stored.cascades = model.head.cascades  # type: ignore[misc]
    weigh = partial(_weighed, calibration, learned.detector.record.classes, weights)

    def fit(fold: Task) -> Head:
        return PatchHead(weigh(fold), stored)

    head = PatchHead(state := weigh(task), model.head)
    if support.multi_label:
        calibration = calibrate_labels(fit, task, suggested)
    else:
        calibration = calibrate(PatchHead(state, stored), fit, task, None, suggested)
    words = judge_words(head, replace(task, support=support.pairs()))[1]
    changes = {"head_class": "PatchHead", "calibration": calibration, "words": words}
    manifest = model.manifest.model_copy(update=changes | {"detector": learned.detector.record})
    return Model(manifest, head, model.evidence, learned.detector)


def _weighed(calibration: Calibration, classes: list[int], weights: tuple[float, float], task: Task) -> State:
    """The most probable state of a PatchHead. A class without a map scores as the absence of the others."""
    support = task.support
    maps, has_map = (
        torch.eye(support.classes)[classes],
        torch.isin(torch.arange(support.classes), torch.tensor(classes)),
    )
    absence, direction, alone = torch.zeros(support.classes), has_map.float(), torch.zeros_like(has_map)
    if support.multi_label:  # a class that comes beside the mapped ones is judged on the whole photo alone
        alone = ~has_map & support.members[support.members[:, classes].any(1)].any(0)
        absence = -(~has_map & ~alone).float()
    photos = support.subset(support.features[HELD_OUT][:, 0])
    features, shifts = photos.plain(torch.arange(len(photos))), torch.tensor(calibration.offsets or [0.0])

    clean = ~support.members[:, classes].any(1)
    best_of_clean = support.features[PATCH_SCORES][clean, 0].amax(1)
    threshold = best_of_clean.median() + USUAL_MARGIN if clean.any() else 0
    novelty = ~photos.members[:, classes].any(1, keepdim=True) * NOVELTY / clean.sum().clamp_min(1).sqrt()
    features[PATCH_SCORES] = features[PATCH_SCORES] + novelty

    def state_of(deviations: Tensor) -> State:
        own = deviations.float() * torch.tensor([*SPREADS[:3], *[SPREADS[3]] * support.classes])
        slope, trust = weights[0] * own[0].exp(), torch.where(alone, 1, weights[1] * own[1].exp())
        bias = slope * ((own[2] - threshold) * (direction + absence) + own[3:]) + trust * shifts
        weight = slope * torch.cat([maps, absence[None]])
        return {"weight": weight, "bias": bias, "trust": trust * calibration.inverse_temperature}

    @torch.enable_grad()
    def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
        scores = PatchHead(state_of(deviations := torch.tensor(values, requires_grad=True)), Stored({})).scores(
            features
        )
        if support.multi_label:
            loss = F.softplus(scores * (1 - 2 * photos.members.int())).sum(1) @ photos.shares
        else:
            loss = F.cross_entropy(scores, photos.labels, reduction="none") @ photos.worth
        loss = loss + deviations.square().sum() / 2
        return loss.item(), torch.autograd.grad(loss, deviations)[0].numpy()

    start = np.zeros(3 + support.classes)
    best = (
        minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=[(-6, 6)] * len(start)).x
        if len(photos)
        else start
    )
    return state_of(torch.tensor(best))
