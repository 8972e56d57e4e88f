"""The regression itself, and the choice of its settings by leaving photos out."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.data.support import Support
from traitshot.methods.fusion.head import kernel
from traitshot.training.adam import Adam

LAYER_WEIGHTS = {
    "embedding": 1.3,
    "early": 0.7,
    "middle": 0.8,
    "late": 0.9,
    "stage2": 0.15,
    "stage3": 1.2,
    "stage4": 0.3,
}
EXTRA_EMBEDDING_WEIGHT = 4.7
SMALL_CLASS_BOOST = 0.25

STEPS = 12
LEARNING_RATE = 0.5
FOLDS = 16


class Hyperparameters(NamedTuple):
    """The regression's settings, as logarithms. `layers` has one a layer; the others are scalars.

    `photos` and `text` weigh the two sources. `overlap` is how much of what the text already predicts is
    taken out of the regression's targets.
    """

    layers: Tensor
    sharpness: Tensor
    ridge: Tensor
    photos: Tensor
    text: Tensor
    overlap: Tensor


SPREAD = {"layers": 1.2, "sharpness": 0.5, "ridge": 0.5, "photos": 0.5, "text": 0.5, "overlap": 0.5}
"""How far each hyperparameter is expected to stray from its usual value."""


def default_hyperparameters(layers: list[str], support: Support) -> Hyperparameters:
    """What works on most data at this many shots. docs/fusion.md says where the figures come from."""
    shots = min(float(support.counts.log().mean()), math.log(32))
    weights = [EXTRA_EMBEDDING_WEIGHT if n.endswith(".embedding") else LAYER_WEIGHTS[n.split(".")[-1]] for n in layers]
    return Hyperparameters(
        layers=torch.tensor(weights).log(),
        sharpness=torch.tensor(-2.0 + 0.3 * shots),
        ridge=torch.tensor(0.4 - 0.65 * shots),
        photos=torch.tensor(3.15 - 0.27 * shots),
        text=torch.tensor(0.35 - 0.25 * shots),
        overlap=torch.tensor(-1.0),
    )


def targets(logits: Tensor, support: Support, hyperparameters: Hyperparameters) -> Tensor:
    """The labels, less what the text already explains. A small class aims higher, to offset its few votes."""
    residual = F.one_hot(support.labels) * _relative_sizes(support) ** -SMALL_CLASS_BOOST
    residual = residual - (hyperparameters.text + hyperparameters.overlap).exp() * logits.softmax(1)
    return hyperparameters.photos.exp() * (residual - residual.mean(1, keepdim=True))


def factorise(gram: Tensor, support: Support, hyperparameters: Hyperparameters) -> Tensor:
    """Cholesky's factor of `gram` plus a ridge under which every class counts the same. Overwrites `gram`."""
    gram.diagonal().add_(hyperparameters.ridge.exp() * _relative_sizes(support)[support.labels])
    return torch.linalg.cholesky(gram)


def left_out_scores(inverse: Tensor, wanted: Tensor, folds: list[Tensor]) -> Tensor:
    """What a regression without each fold would predict for that fold, exactly and without fitting again."""
    weights = inverse @ wanted
    return torch.cat([wanted[rows] - torch.linalg.solve(inverse[rows][:, rows], weights[rows]) for rows in folds])


def tune(usual: Hyperparameters, cosines: Tensor, logits: Tensor, support: Support) -> Hyperparameters:
    """The most probable hyperparameters, given the usual ones and the scores of left-out photos.

    cosines: (images, images, layers). One photo of every class is left out at a time: leaving out a single
    photo would make its class the smallest, which at few shots outweighs all else.
    """
    sizes = support.counts[support.labels]
    fold_of = (support.ranks() % FOLDS).where(sizes > 1, -1)
    folds = [(fold_of == fold).nonzero()[:, 0] for fold in range(int(fold_of.max()) + 1)]
    if not folds:
        return usual
    rows = torch.cat(folds)
    sample_weight = (support.balance * (1 - 1 / sizes) ** 2)[rows]  # half a class left out says little of the whole
    shifts = {name: torch.zeros_like(value, requires_grad=True) for name, value in usual._asdict().items()}
    scale = torch.zeros((), requires_grad=True)
    optimiser = Adam([*shifts.values(), scale], betas=(0.5, 0.9))
    with torch.enable_grad():
        for step in range(STEPS):
            hyperparameters = Hyperparameters(
                *(value + shift for value, shift in zip(usual, shifts.values(), strict=True))
            )
            gram = kernel(cosines @ hyperparameters.layers.softmax(0), hyperparameters.sharpness.exp())
            inverse = torch.cholesky_inverse(factorise(gram, support, hyperparameters))
            scores = hyperparameters.text.exp() * logits[rows] + left_out_scores(
                inverse, targets(logits, support, hyperparameters), folds
            )
            loss = F.cross_entropy(scale.exp() * scores, support.labels[rows], reduction="none") @ sample_weight
            penalty = sum((shift / SPREAD[name]).square().sum() for name, shift in shifts.items()) + scale**2
            optimiser.step(loss + penalty / 2, LEARNING_RATE * (1 - step / STEPS))
    return Hyperparameters(*(value + shift.detach() for value, shift in zip(usual, shifts.values(), strict=True)))


def _relative_sizes(support: Support) -> Tensor:
    """Each class's size over the geometric mean of the sizes."""
    logs = support.counts.log()
    return (logs - logs.mean()).exp()
