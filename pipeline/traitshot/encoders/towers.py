"""An encoder's two sides: from pixels to features, and from texts to embeddings."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.features import Features
from traitshot.encoders.pooling import pool_blocks, pool_stages


class Network(Protocol):
    """A library's own module, or the graph that was traced from it."""

    def __call__(self, x: Tensor, wanted: Sequence[str]) -> Features: ...

    def to(self, device: torch.device) -> "Network": ...


class Colours(NamedTuple):
    """A network reads each channel, from 0 to 1, less its `mean` and over its `std`."""

    mean: list[float]
    std: list[float]

    def normalised(self, pixels: Tensor) -> Tensor:
        """(images, size, size, 3) bytes -> (images, 3, size, size), in channels-last memory."""
        rows = (255 * torch.tensor(own, device=pixels.device).repeat(pixels.shape[2]) for own in self)
        return (pixels.flatten(2).float() - next(rows)).div_(next(rows)).unflatten(2, (-1, 3)).permute(0, 3, 1, 2)


class ImageTower(NamedTuple):
    """The network gives `embedding`, any `patches`, and its `blocks`. Other vectors are pooled from three blocks."""

    network: Network
    colours: Colours
    blocks: list[str]
    isotropic: bool

    def __call__(self, pixels: Tensor, outputs: Sequence[str]) -> Features:
        """These outputs of (images, size, size, 3) pixels. A graph stops after the last layer that they need."""
        direct = [name for name in outputs if name in ("embedding", "patches", *self.blocks)]
        pools = len(direct) < len(outputs)
        found = self.network(self.colours.normalised(pixels), [*direct, *self._pooled_blocks] if pools else direct)
        features = {name: found[name].float() for name in direct} | (self.pooled(found) if pools else {})
        if "embedding" in features:
            features["embedding"] = F.normalize(features["embedding"], dim=-1)
        return {name: features[name] for name in outputs}

    def pooled(self, found: Features) -> Features:
        inner = [found[name] for name in self._pooled_blocks]
        return (pool_blocks if self.isotropic else pool_stages)(inner) if inner else {}

    @property
    def _pooled_blocks(self) -> list[str]:
        if self.isotropic:
            return [self.blocks[max(0, len(self.blocks) * third // 3 - 1)] for third in (1, 2, 3)]
        return self.blocks[-3:]


class TextTower(NamedTuple):
    """If it is `causal`, the end token has the highest id, and nothing after it can reach it."""

    network: Network
    tokenize: Callable[[Sequence[str]], Tensor]
    causal: bool

    def __call__(self, tokens: Tensor) -> Features:
        """(texts, context) token ids -> `embedding` of (texts, dim), at unit length."""
        tokens = tokens[:, : int(tokens.argmax(1).max()) + 1] if self.causal else tokens
        return {"embedding": F.normalize(self.network(tokens, ["embedding"])["embedding"].float(), dim=-1)}
