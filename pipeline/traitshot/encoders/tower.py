"""What every image tower has in common."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Features = dict[str, Tensor]
"""Named tensors with the same leading dimensions, such as (images,) or (images, views).

`embedding` (..., dim) is the class token, at unit length. `patches` (..., patches, dim) lie in the same
space. Every other entry is a vector pooled from an inner layer.
"""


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
        raise NotImplementedError

    def features(self, images: Tensor) -> Features:
        """The features of normalised (images, 3, size, size) input, in channels-last memory."""
        raise NotImplementedError

    def forward(self, pixels: Tensor) -> Features:
        images = ((pixels.float() - self.mean) / self.std).permute(0, 3, 1, 2)
        features = {name: value.float() for name, value in self.features(images).items()}
        return features | {"embedding": F.normalize(features["embedding"], dim=-1)}


def pool_map(name: str, activations: Tensor) -> Features:
    x = activations.float().flatten(2).transpose(1, 2)
    mean = x.mean(1)
    sq = x * x
    return {
        f"{name}.gem": (sq * x).mean(1).clamp_min(0).pow(1 / 3),
        f"{name}.mean": mean,
        f"{name}.rms": sq.mean(1).sqrt(),
    }


def pool_tokens(name: str, tokens: Tensor) -> Features:
    x = F.layer_norm(tokens.float(), tokens.shape[-1:])
    return {f"{name}.cls": x[:, 0], f"{name}.mean": x[:, 1:].mean(1), f"{name}.rms": x[:, 1:].square().mean(1).sqrt()}
