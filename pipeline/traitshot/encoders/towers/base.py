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
    stages = [stage.float().flatten(2).mT for stage in maps[-3:]]
    means = {f"stage{number}": (x.clamp_min(0) ** 3).mean(1) ** (1 / 3) for number, x in enumerate(stages, 2)}
    middle = F.layer_norm(stages[-2], stages[-2].shape[-1:])
    return means | {"texture": middle.std(1), "unusual": unusual(middle)}


def pool_blocks(outputs: Sequence[Tensor], skip: int = 1) -> Features:
    """A transformer's (images, tokens, width) outputs at each third of its depth, as their mean normed patch."""
    thirds = (outputs[max(0, len(outputs) * third // 3 - 1)][:, skip:].float() for third in (1, 2, 3))
    early, middle, late = (F.layer_norm(patches, patches.shape[-1:]) for patches in thirds)
    means = {"early": early.mean(1), "middle": middle.mean(1), "late": late.mean(1)}
    return means | {"texture": middle.std(1), "unusual": (unusual(middle) + unusual(late)) / 2}


def unusual(patches: Tensor) -> Tensor:
    """The mean of the 2% of an image's patches that are least like their nearest neighbours in that image."""
    count, units = patches.shape[1], F.normalize(patches, dim=-1)
    nearest = (units @ units.mT).float().topk(min(count, max(4, count // 16) + 1)).values[..., 1:].mean(-1)
    rarest = nearest.topk(max(2, count // 50), largest=False).indices
    return patches.take_along_dim(rarest[..., None], 1).mean(1)
