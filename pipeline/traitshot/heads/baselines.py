"""The methods that learn from features and class texts alone. A new one is a file and a line here."""

from collections.abc import Callable
from typing import NamedTuple

from traitshot.heads import linear, tip_adapter, zero_shot
from traitshot.heads.base import Head
from traitshot.support import ClassTexts, Support


class Recipe(NamedTuple):
    fit: Callable[[Support, ClassTexts], Head]
    head: type[Head]


BASELINES = {
    "zero_shot": Recipe(zero_shot.zero_shot, zero_shot.TextHead),
    "zero_shot_descriptions": Recipe(zero_shot.zero_shot_descriptions, zero_shot.TextHead),
    "prototype": Recipe(linear.prototype, linear.LinearHead),
    "linear_probe": Recipe(linear.linear_probe, linear.LinearHead),
    "tip_adapter": Recipe(tip_adapter.tip_adapter, tip_adapter.TipHead),
    "tip_adapter_f": Recipe(tip_adapter.tip_adapter_f, tip_adapter.TipHead),
    "gda": Recipe(linear.gda, linear.LinearHead),
}
