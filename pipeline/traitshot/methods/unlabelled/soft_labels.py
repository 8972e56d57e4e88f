"""Labelling a pool: mean-field steps in which each photo follows the head, the classes' means and its neighbours."""

import torch
from torch import Tensor

from traitshot.methods.unlabelled.composition import Hyperparameters, PoolStatistics

STEPS = 16


def soft_labels(pool: PoolStatistics, hyper: Hyperparameters) -> Tensor:
    """Each pool photo's class probabilities, given that it is of some class.

    The labels start soft and the head's say rises, so that whole clusters settle before single photos do. The classes
    are held to their expected sizes, the more firmly the more even the pool seems.
    """
    support, inlier = pool.support, hyper.inlier
    directions, labelled = pool.directions.tensor_split([len(pool.scores)])
    anchors = support.class_means(labelled) * support.counts[:, None]
    scores, heads = (
        _standardised(pool.scores, hyper),
        (hyper("head") + hyper("rise") * torch.linspace(-1, 1, STEPS)).exp(),
    )
    means, neighbours, firmness = hyper("means").exp(), hyper("neighbours").exp(), hyper("firmness").sigmoid()

    expected, bias = hyper("expected") * hyper.log_sizes, torch.zeros(support.classes)
    labels = (heads[0] * (scores + pool.graph @ scores) + expected).softmax(1)
    for head in heads:
        votes = labels * inlier[:, None]
        logits = head * scores + means * _left_out_cosines(directions, votes, anchors)
        logits = logits + neighbours * (pool.graph @ votes) + expected
        sizes = support.classes * (inlier @ (logits + bias).softmax(1)) / inlier.sum()
        bias = (1 - firmness) * bias - firmness * ((sizes + 0.02).log() - hyper.log_sizes)
        labels = (logits + bias).softmax(1)
    return labels


def _standardised(scores: Tensor, hyper: Hyperparameters) -> Tensor:
    """In an even pool, the differences between the classes' means and spreads are the head's own bias."""
    weights = hyper.inlier / hyper.inlier.sum()
    mean = weights @ scores
    log_spread = (weights @ (scores - mean).square() + 0.01).log() / 2
    scale = (hyper("scaling") * (log_spread.mean() - log_spread)).exp()
    return (scores - mean) * scale + (1 - hyper("centring")) * mean


def _left_out_cosines(pool: Tensor, votes: Tensor, anchors: Tensor) -> Tensor:
    """Each photo's cosine with each class's sum without that photo. The 1 shrinks those of a tiny class."""
    sums = votes.T @ pool + anchors
    products = pool @ sums.T
    return (products - votes) * (1 + sums.square().sum(1) - votes * (2 * products - votes)).rsqrt()
