"""The kernel ridge regression, and the tuning of its hyperparameters by leaving photos out."""

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.adam import Adam
from traitshot.data.support import Support
from traitshot.methods.fusion.head import kernel
from traitshot.methods.fusion.hyperparameters import Hyperparameters

SMALL_CLASS_BOOST = 0.25
BASE_RATE_WEIGHT = 2.0  # the regression is 0 for the mean photo, which is clearly without a class that few have
STEPS = 12
LEARNING_RATE = 0.5
FOLDS = 16
SPREAD = {"layers": 1.2, "sharpness": 0.5, "ridge": 0.5, "photos": 0.5, "text": 0.5, "overlap": 0.5}
"""How far each hyperparameter is expected to stray from its default."""


def targets(logits: Tensor, support: Support, hyper: Hyperparameters) -> Tensor:
    """The labels, less what the words already explain. A small class aims higher, to offset its few votes."""
    if support.multi_label:
        residual = hyper.photos.exp() * support.members - (hyper.text + hyper.overlap).exp() * logits
        return (residual - residual.mean(0)) * (support.counts > 0)
    labels = F.one_hot(support.labels, support.classes) * _relative_sizes(support)[:, None] ** -SMALL_CLASS_BOOST
    residual = labels - (hyper.text + hyper.overlap).exp() * logits.softmax(1)
    return hyper.photos.exp() * (residual - residual.mean(1, keepdim=True))


def bias(logits: Tensor, support: Support, hyper: Hyperparameters) -> Tensor:
    """What stands for the photos' term of each class that has no photo. With several labels, the mean photo's score."""
    if support.multi_label:
        return BASE_RATE_WEIGHT * support.base_log_odds - hyper.text.exp() * logits.mean(0)
    return (support.counts == 0) * (hyper.photos + hyper.unseen).exp()


def factorise(gram: Tensor, support: Support, hyper: Hyperparameters) -> Tensor:
    """Cholesky's factor of `gram` plus a ridge under which every class counts the same. Overwrites `gram`."""
    gram.diagonal().add_(hyper.ridge.exp() * _relative_sizes(support))
    return torch.linalg.cholesky(gram)


def left_out_scores(inverse: Tensor, wanted: Tensor, folds: list[Tensor]) -> Tensor:
    """What a regression without each fold would predict for that fold, exactly and without fitting again."""
    weights = inverse @ wanted
    return torch.cat([wanted[rows] - torch.linalg.solve(inverse[rows][:, rows], weights[rows]) for rows in folds])


def tune(default: Hyperparameters, cosines: Tensor, logits: Tensor, support: Support) -> Hyperparameters:
    """The most probable hyperparameters, given the defaults and the scores of left-out photos.

    cosines: (images, images, layers). One group of every class is left out at a time: leaving out a single
    one would make its class the smallest, which at few shots outweighs all else.
    """
    if not (folds := support.fold_rows(FOLDS)):
        return default
    rows, reliability = torch.cat(folds), (1 - 1 / support.group_counts.clamp_min(1)) ** 2  # half a class says little
    shifts = {name: torch.zeros_like(getattr(default, name), requires_grad=True) for name in SPREAD}
    scale = torch.zeros((), requires_grad=True)
    optimiser = Adam([*shifts.values(), scale], betas=(0.5, 0.9))

    def shifted() -> Hyperparameters:
        return default._replace(**{name: getattr(default, name) + shift for name, shift in shifts.items()})

    def loss_of(scores: Tensor) -> Tensor:
        labels = support.labels[rows]
        if support.multi_label:
            losses = F.binary_cross_entropy_with_logits(scores, labels.float(), reduction="none")
            return support.shares[rows] @ losses @ reliability
        return F.cross_entropy(scores, labels, reduction="none") @ (support.worth[rows] * reliability[labels])

    with torch.enable_grad():
        for step in range(STEPS):
            hyper = shifted()
            gram = kernel(cosines @ hyper.layers.softmax(0), hyper.sharpness.exp())
            inverse = torch.cholesky_inverse(factorise(gram, support, hyper))
            scores = hyper.text.exp() * logits[rows] + left_out_scores(inverse, targets(logits, support, hyper), folds)
            loss = loss_of(scale.exp() * (scores + bias(logits, support, hyper)))
            penalty = sum((shift / SPREAD[name]).square().sum() for name, shift in shifts.items()) + scale**2
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / STEPS)
            optimiser.zero_grad()
            (loss + penalty / 2).backward()
            optimiser.step()
    with torch.no_grad():
        return shifted()


def _relative_sizes(support: Support) -> Tensor:
    """The size of each photo's class, over the geometric mean of the sizes."""
    if support.multi_label:
        return support.balance
    logs = support.counts[support.labels].log()
    return (logs - (logs * support.balance).mean()).exp()
