"""An encoder's two sides: from pixels to features, and from texts to embeddings."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.features import Features
from traitshot.encoders.graph.keeping import Network
from traitshot.encoders.pooling import pool_blocks, pool_stages


class Colours(NamedTuple):
    """A network reads each channel, from 0 to 1, less its `mean` and over its `std`."""

    mean: list[float]
    std: list[float]

    def normalised(self, pixels: Tensor) -> Tensor:
        """(images, size, size, 3) bytes -> (images, 3, size, size), in channels-last memory."""
        rows = (255 * torch.tensor(own, device=pixels.device).repeat(pixels.shape[2]) for own in self)
        return (pixels.flatten(2).float() - next(rows)).div_(next(rows)).unflatten(2, (-1, 3)).permute(0, 3, 1, 2)


class ImageTower(NamedTuple):
    """The network gives `embedding`, any `patches`, and `block0`, `block1`... or `stage0`, `stage1`..."""

    network: Network
    colours: Colours

    def layers(self, kind: str) -> list[str]:
        """The names of its inner layers of one kind, `block` or `stage`, in order."""
        return [name for name in self.network.outputs if name.startswith(kind)]

    def __call__(self, pixels: Tensor, also: Sequence[str] = ()) -> Features:
        """The vectors of (images, size, size, 3) bytes, and `also` these of the network's outputs as they are."""
        blocks = self.layers("block")
        inner = [blocks[max(0, len(blocks) * third // 3 - 1)] for third in (1, 2, 3) if blocks]
        inner = inner or self.layers("stage")[-3:]
        outputs = self.network(self.colours.normalised(pixels), ["embedding", *inner, *also])
        pooled = (pool_blocks if blocks else pool_stages)([outputs[name] for name in inner]) if inner else {}
        embedding = F.normalize(outputs["embedding"].float(), dim=-1)
        return {"embedding": embedding, **pooled, **{name: outputs[name].float() for name in also}}


class TextTower(NamedTuple):
    """If it is `causal`, the end token has the highest id, and nothing after it can reach it."""

    network: Network
    tokenize: Callable[[Sequence[str]], Tensor]
    causal: bool

    def __call__(self, tokens: Tensor) -> Tensor:
        """(texts, context) token ids -> (texts, dim) at unit length."""
        tokens = tokens[:, : int(tokens.argmax(1).max()) + 1] if self.causal else tokens
        return F.normalize(self.network(tokens, ["embedding"])["embedding"].float(), dim=-1)
