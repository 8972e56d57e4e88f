"""Fusion's hyperparameters, and the values that they start from before a support set tunes them."""

import json
import math
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from traitshot.encoders.inputs import BACKBONE, feature_name, origin_of
from traitshot.methods.task import Task

Constants = dict[str, Tensor]
"""For each hyperparameter and kind of layer, the coefficients of its logarithm on a task's `covariates`."""

CONSTANTS_FILE = Path(__file__).with_name("constants.json")  # written by benchmarks/fusion_constants.py
CONSTANTS: Constants = {name: torch.tensor(own) for name, own in json.loads(CONSTANTS_FILE.read_bytes()).items()}
MOST_SHOTS = 32
USUAL_WAYS, MOST_WAYS = 10, 30
MULTI_LABEL = {"text": 0.6, "overlap": 0.4}
"""What is added where photos have several labels. Those compete when the words are judged, so they are underrated."""


class Hyperparameters(NamedTuple):
    """All are logarithms. `layers` has one per layer, and the others are scalars.

    `photos` and `text` weigh the two sources. `overlap` is how much of what the words already predict is taken
    out of the regression's targets. `unseen` is the likeness that a class without photos is credited with.
    """

    layers: Tensor
    sharpness: Tensor
    ridge: Tensor
    photos: Tensor
    text: Tensor
    overlap: Tensor
    unseen: Tensor


def default_hyperparameters(task: Task, constants: Constants = CONSTANTS) -> Hyperparameters:
    """What works on most data of this size. The layers are in the order of their names."""
    known = covariates(task)
    values = {name: coefficients @ known for name, coefficients in constants.items()}
    if task.support.multi_label:
        values |= {name: values[name] + shift for name, shift in MULTI_LABEL.items()}
    terms = (_terms_of(layer, task) for layer in sorted(task.support.features))
    layers = [torch.stack([values[term] for term in own]).sum() for own in terms]
    return Hyperparameters(torch.stack(layers), *(values[name] for name in Hyperparameters._fields[1:]))


def covariates(task: Task) -> Tensor:
    """1, and the logarithms of the shots and the ways, within the range that the constants were fitted on."""
    counts = task.support.group_counts[task.support.counts > 0]
    shots = min(float(counts.log().sum()) / max(1, len(counts)), math.log(MOST_SHOTS))
    return torch.tensor([1, shots, math.log(min(max(1, len(counts)), MOST_WAYS) / USUAL_WAYS)])


def _terms_of(layer: str, task: Task) -> list[str]:
    """A layer counts by its kind. An extra encoder has more say, or only its embedding has if it reads no text."""
    source, kind = origin_of(layer)
    if source == BACKBONE:
        return [kind]
    if feature_name(source, "embedding") in task.texts:
        return [kind, "extra"]
    return [kind, "image_only"] if kind == "embedding" else [kind]
