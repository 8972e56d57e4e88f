"""Several layers of features as one vector a photo. Each has a `mean.` and a `scale.`, in the order of their names."""

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.features import Features
from traitshot.core.tensors import State, under

VARIANCE_FLOOR = 0.1


def standardisers(photos: Features, weights: Tensor) -> State:
    """Each layer's `mean.` and `scale.` over these photos, which count by their weights."""
    state: State = {}
    weights = weights / weights.sum()
    for layer, values in photos.items():
        mean = weights @ values.float()
        variance = weights @ (values.float() - mean).square()
        floor = (VARIANCE_FLOOR * variance.mean()).clamp_min(1e-12)
        state |= {f"mean.{layer}": mean, f"scale.{layer}": (variance + floor).rsqrt()}
    return state


def directions_of(features: Features, state: State) -> list[Tensor]:
    """Each layer, standardised and at unit length."""
    layers = sorted(under("mean.", state))
    return [F.normalize((features[n].float() - state[f"mean.{n}"]) * state[f"scale.{n}"], dim=-1) for n in layers]


def joined(directions: list[Tensor], shares: Tensor) -> Tensor:
    """One vector per photo, whose dot products are the layers' cosines, weighted by their shares."""
    return torch.cat([layer * shares[place].sqrt() for place, layer in enumerate(directions)], -1)


def embedded(features: Features, state: State) -> Tensor:
    """One unit vector per photo, under the state's standardisers and `shares`."""
    return joined(directions_of(features, state), state["shares"])
