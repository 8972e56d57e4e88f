"""What every image tower has in common."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from traitshot.core.features import Features


class Tower(nn.Module):
    """Maps (images, size, size, 3) bytes to `Features`."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(mean))
        self.register_buffer("std", 255 * torch.tensor(std))

    @property
    def trunk(self) -> nn.Module:
        """The part that tolerates low precision."""
        return self

    def features(self, images: Tensor) -> Features:
        """The features of normalised (images, 3, size, size) input, in channels-last memory."""
        raise NotImplementedError

    def forward(self, pixels: Tensor) -> Features:
        mean, std = (colours.repeat(pixels.shape[2]) for colours in (self.mean, self.std))  # long rows vectorise
        images = (pixels.flatten(2).float() - mean).div_(std).unflatten(2, (-1, 3)).permute(0, 3, 1, 2)
        features = {name: value.float() for name, value in self.features(images).items()}
        return features | {"embedding": F.normalize(features["embedding"], dim=-1)}


def pool_stages(maps: Sequence[Tensor]) -> Features:
    """A convolutional network's last three (images, channels, height, width) maps, each as its cubic mean."""
    cubes = (stage.float().flatten(2).mT.clamp_min(0) ** 3 for stage in maps[-3:])
    return {f"stage{number}": cube.mean(1) ** (1 / 3) for number, cube in enumerate(cubes, 2)}


def pool_blocks(outputs: Sequence[Tensor]) -> Features:
    """A transformer's (images, tokens, width) outputs at each third of its depth, as their mean normed patch."""
    pooled = {}
    for third, name in enumerate(["early", "middle", "late"], 1):
        patches = outputs[max(0, len(outputs) * third // 3 - 1)][:, 1:].float()
        pooled[name] = F.layer_norm(patches, patches.shape[-1:]).mean(1)
    return pooled
