"""Labelling a pool: mean-field steps in which each photo follows the head, the classes' means and its neighbours."""

import torch
from torch import Tensor

from traitshot.methods.unlabelled.survey import Census, Constants, Survey

STEPS = 16


def soft_labels(survey: Survey, census: Census, hyper: Constants) -> Tensor:
    """Each pool photo's class probabilities, given that it is no stranger.

    The labels start soft and the head's say rises, so that whole groups settle before single photos do. The classes
    are held to their expected sizes, the more firmly the more even the pool seems.
    """
    support, known, evenness = survey.support, census.known, census.evenness
    pool, labelled = survey.directions.tensor_split([len(survey.scores)])
    anchors = support.class_means(labelled) * support.counts[:, None]
    firmness = torch.lerp(hyper["firmness.uneven"].sigmoid(), hyper["firmness.even"].sigmoid(), evenness)
    scores, expected = _standardised(survey.scores, census, hyper), hyper["labels.size"] * census.log_sizes

    labels = (hyper["labels.start"].exp() * (scores + survey.graph @ scores) / 2 + expected).softmax(1)
    bias = torch.zeros(support.classes)
    means = (hyper["labels.means"] + hyper["labels.means.evenness"] * evenness).exp()
    neighbours = hyper["labels.neighbours"].exp()
    for head in (hyper["labels.head"] + hyper["labels.head.rise"] * torch.linspace(-1, 1, STEPS)).exp():
        votes = labels * known[:, None]
        logits = head * scores + means * _left_out_cosines(pool, votes, anchors) + neighbours * (survey.graph @ votes)
        logits = logits + expected
        sizes = support.classes * (known @ (logits + bias).softmax(1)) / known.sum()
        bias = (1 - firmness) * bias - firmness * ((sizes + 0.02).log() - census.log_sizes)
        labels = (logits + bias).softmax(1)
    return labels


def _standardised(scores: Tensor, census: Census, hyper: Constants) -> Tensor:
    """In an even pool, the differences between the classes' means and spreads are the head's own bias."""
    weights = census.known / census.known.sum()
    mean = weights @ scores
    log_spread = (weights @ (scores - mean).square() + 0.01).log() / 2
    scale = (census.evenness * hyper["labels.scaling"] * (log_spread.mean() - log_spread)).exp()
    return (scores - mean) * scale + (1 - census.evenness * hyper["labels.centring"]) * mean


def _left_out_cosines(pool: Tensor, votes: Tensor, anchors: Tensor) -> Tensor:
    """Each photo's cosine with each class's sum without that photo. The 1 shrinks those of a tiny class."""
    sums = votes.T @ pool + anchors
    products = pool @ sums.T
    return (products - votes) * (1 + sums.square().sum(1) - votes * (2 * products - votes)).rsqrt()
