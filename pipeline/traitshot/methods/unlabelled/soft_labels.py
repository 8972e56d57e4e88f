"""Labelling a pool: mean-field steps in which each photo follows the head, the classes' means and its neighbours."""

import torch
from torch import Tensor

from traitshot.methods.unlabelled.survey import Census, Constants, Survey

STEPS = 12


def soft_labels(survey: Survey, census: Census, hyper: Constants) -> Tensor:
    """Each pool photo's class probabilities, given that it is no stranger.

    The classes are held to their expected sizes only as firmly as the pool seems even. In an uneven pool a large
    class may even attract more, which keeps an absent one from taking a piece of it.
    """
    support, known, evenness = survey.support, census.known, census.evenness
    pool, labelled = survey.directions.tensor_split([len(survey.scores)])
    anchors = support.class_means(labelled) * support.counts[:, None]
    firmness = torch.lerp(1.5 * hyper["firmness.uneven"].sigmoid() - 0.5, hyper["firmness.even"].sigmoid(), evenness)
    expected = hyper["labels.size"] * census.log_sizes
    prior = hyper["labels.head"].exp() * survey.scores + expected

    labels = (hyper["labels.start"].exp() * (survey.scores + survey.graph @ survey.scores) / 2 + expected).softmax(1)
    bias = torch.zeros(support.classes)
    for _ in range(STEPS):
        votes = labels * known[:, None]
        logits = prior + hyper["labels.means"].exp() * _left_out_cosines(pool, votes, anchors)
        logits = logits + hyper["labels.neighbours"].exp() * (survey.graph @ votes)
        sizes = support.classes * (known @ (logits + bias).softmax(1)) / known.sum()
        bias = (1 - firmness.abs()) * bias - firmness * ((sizes + 0.02).log() - census.log_sizes)
        labels = (logits + bias).softmax(1)
    return labels


def _left_out_cosines(pool: Tensor, votes: Tensor, anchors: Tensor) -> Tensor:
    """Each photo's cosine with each class's sum without that photo. The 1 shrinks those of a tiny class."""
    sums = votes.T @ pool + anchors
    products = pool @ sums.T
    return (products - votes) * (1 + sums.square().sum(1) - votes * (2 * products - votes)).rsqrt()
