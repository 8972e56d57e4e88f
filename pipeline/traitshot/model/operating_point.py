"""A class's threshold for a promised miss rate, by conformal prediction on held-out photos."""

import math

from torch import Tensor

from traitshot.core.errors import TraitshotError, some
from traitshot.core.metrics import effective_size, interval
from traitshot.core.text import folded
from traitshot.data.support import Support
from traitshot.model.calibration import OperatingPoint

ROUNDING = 1e-6


def promised_rates(miss_at_most: dict[str, float], labels: list[str], multi_label: bool = False) -> dict[int, float]:
    """The setting `miss_at_most` by each class's number."""
    numbers = {folded(label): number for number, label in enumerate(labels)}
    if unknown := [label for label in miss_at_most if folded(label) not in numbers]:
        raise TraitshotError(f"miss_at_most names {some(unknown)}, which is no class. The classes are {some(labels)}.")
    if len(miss_at_most) > 1 and not multi_label:
        raise TraitshotError("A photo gets one answer, so miss_at_most can hold for one class only. Choose it.")
    return {numbers[folded(label)]: rate for label, rate in miss_at_most.items()}


def require_photos(label: str, rate: float, groups: int) -> None:
    """A new photo is the lowest of n + 1 once in n + 1 times, so no lower rate can be promised."""
    if groups < (needed := max(2, math.ceil(1 / rate - 1 - ROUNDING))):
        allowed = f", which allows {math.ceil(1000 / (groups + 1)) / 10:g}%" if groups > 1 else ""
        raise TraitshotError(
            f"To miss at most {100 * rate:g}% of {label!r}, fit needs {needed} photos of it, "
            f"and has {groups}{allowed}. Add {needed - groups}. "
            "Related photos count as one, and suggested ones do not count."
        )


def operating_point(number: int, rate: float, probabilities: Tensor, photos: Support) -> OperatingPoint:
    """The highest threshold that keeps the promise, from held-out `photos`, which must be a random sample.

    Each group counts once. The class also stays the answer wherever it is the most probable.
    """
    own, chances = photos.labels == number, probabilities[:, number]
    ordered, order = chances[own].sort()
    shares = photos.shares[own][order].double()
    missed = (1 + shares.cumsum(0) - shares) / (1 + shares.sum())
    threshold = float(ordered[max(0, int((missed <= rate + ROUNDING).sum()) - 1)])
    point = OperatingPoint(number=number, miss_at_most=rate, threshold=threshold)
    if not own.all():
        flagged, weights = (chances >= threshold) | (probabilities.argmax(1) == number), photos.shares[~own]
        point.false_alarms = round(100 * float(weights[flagged[~own]].sum() / weights.sum()), 2)
        point.ci95 = interval(point.false_alarms, effective_size(weights.numpy(), photos.group_of[~own].numpy()))
    return point
