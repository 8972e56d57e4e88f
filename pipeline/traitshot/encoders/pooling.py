"""From an encoder's inner layers, each (images, positions, width), to a few vectors an image."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn import functional as F

from traitshot.core.features import Features

POOLING = 2
"""What a saved model records of this file and of how each family's embedding is taken. Format 1 had 1."""


def pool_blocks(outputs: Sequence[Tensor]) -> Features:
    """A transformer's patches after each third of its depth."""
    early, middle, late = map(_normed, outputs)
    means = {"early": early.mean(1), "middle": middle.mean(1), "late": late.mean(1)}
    return means | {"texture": _spread(middle), "unusual": (_unusual(middle) + _unusual(late)) / 2}


def pool_stages(outputs: Sequence[Tensor]) -> Features:
    """The last three maps of a network that shrinks them stage by stage, each as its cubic mean."""
    cubes = (stage.float().clamp_min(0) ** 3 for stage in outputs)
    means = {f"stage{number}": cube.mean(1) ** (1 / 3) for number, cube in enumerate(cubes, 2)}
    middle = _normed(outputs[len(outputs) // 2])
    return means | {"texture": _spread(middle), "unusual": _unusual(middle)}


def _normed(patches: Tensor) -> Tensor:
    return F.layer_norm(patches.float(), patches.shape[-1:])


def _spread(patches: Tensor) -> Tensor:
    """Their standard deviation. `Tensor.std` takes ten times as long along this axis."""
    deviations = patches - patches.mean(1, keepdim=True)
    return (deviations.square().sum(1) / max(1, patches.shape[1] - 1)).sqrt()


def _unusual(patches: Tensor) -> Tensor:
    """The mean of the 2% of an image's patches that are least like their nearest neighbours in that image."""
    count, units = patches.shape[1], F.normalize(patches, dim=-1)
    nearest = (units @ units.mT).float().topk(min(count, max(4, count // 16) + 1)).values[..., 1:].mean(-1)
    rarest = nearest.topk(min(count, max(2, count // 50)), largest=False).indices
    return patches.gather(1, rarest[..., None].expand(-1, -1, patches.shape[-1])).mean(1)
