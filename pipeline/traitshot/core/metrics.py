"""Figures that judge predictions, all in percent."""

import math

import numpy as np

Z95 = 1.96
CONFIDENCE_BINS = 15


def accuracy_metrics(predicted: np.ndarray, actual: np.ndarray, groups: np.ndarray | None = None) -> dict[str, float]:
    """`accuracy` over images with its `ci95`, which counts their `groups`, and `balanced_accuracy` over classes."""
    right = predicted == actual
    classes = np.unique(actual, return_inverse=True)[1]
    size = len(right) if groups is None else effective_size(np.ones(len(right)), groups)
    return {
        "accuracy": percent(right.mean()),
        "ci95": interval(100 * right.mean(), size),
        "balanced_accuracy": percent((np.bincount(classes, right) / np.bincount(classes)).mean()),
    }


def effective_size(weights: np.ndarray, groups: np.ndarray) -> float:
    """How many independent photos a weighted mean is worth, if those of a group are right or wrong together (Kish)."""
    totals = np.bincount(np.unique(groups, return_inverse=True)[1], weights)
    return float(totals.sum() ** 2 / np.square(totals).sum())


def auroc(scores: np.ndarray, positive: np.ndarray) -> float | None:
    """The chance that a positive photo outscores a negative one. None without both."""
    own, others = scores[positive], np.sort(scores[~positive])
    if not (len(own) and len(others)):
        return None
    return percent(np.mean([np.searchsorted(others, own, side) for side in ("left", "right")]) / len(others))


def interval(accuracy: float, images: float) -> float:
    """The distance to the farther end of Wilson's 95% interval, which stays honest at 100% and on few images."""
    share = accuracy / 100
    half_width = Z95 * math.sqrt(images * share * (1 - share) + Z95**2 / 4)
    return percent((half_width + Z95**2 * abs(share - 0.5)) / (images + Z95**2))


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The expected gap between confidence and accuracy, over equal-width bins of confidence."""
    bins = np.minimum(confidence * CONFIDENCE_BINS, CONFIDENCE_BINS - 1).astype(int)
    return percent(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def percent(share: float) -> float:
    return round(100 * float(share), 2)
