"""CLIP as a frozen backbone: its usual features, and the maps of four of its blocks."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F

from traitshot.core.features import Features, plain_view
from traitshot.encoders.encoder import Encoder, EncoderSpec
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.towers.resnet import ResNetTower
from traitshot.methods.ecer.network.backbones import MAPS, positions


class BlockEncoder(Encoder):
    """The first three maps end each quarter of the tower. The last is the patch tokens in the text space."""

    def __init__(self, clip: Encoder, grid: int) -> None:
        super().__init__(clip.name, clip.runtime)
        self.clip, self.grid = clip, grid

    @cached_property
    def spec(self) -> EncoderSpec:
        return self.clip.spec._replace(weights=f"{self.clip.spec.weights} with block maps of {self.grid}")

    def _encode_batch(self, pixels: Tensor) -> Features:
        maps: list[Tensor] = []
        thread = threading.get_ident()

        def keep(block: nn.Module, inputs: Any, output: Tensor) -> None:
            if threading.get_ident() == thread:  # other threads run their own batches through the same tower
                maps.append(self._coarse(output))

        hooks = [block.register_forward_hook(keep) for block in self._blocks()]
        try:
            features = self.clip._encode_batch(pixels)
        finally:
            for hook in hooks:
                hook.remove()
        maps.append(self._coarse(features.pop("patches")))
        return features | dict(zip(MAPS, maps, strict=True))

    def _blocks(self) -> list[nn.Module]:
        tower: Any = self.clip.image
        if isinstance(tower, ResNetTower):
            return list(tower.stages)[:3]
        blocks = tower.blocks
        return [blocks[len(blocks) * quarter // 4 - 1] for quarter in (1, 2, 3)]

    def _coarse(self, output: Tensor) -> Tensor:
        """A feature map, or a transformer's tokens with or without the class token, as (images, positions, width)."""
        if output.ndim == 3:
            side = math.isqrt(output.shape[1])
            tokens = F.layer_norm(output[:, -side * side :].float(), output.shape[-1:])
            output = tokens.mT.unflatten(2, (side, side))
        return positions(output.float(), self.grid).half().cpu()


def clip_features(paths: Sequence[str], read: Callable[[str], bytes], clip: Encoder, grid: int) -> Iterator[Features]:
    """Batches of features, through the store."""
    return map(plain_view, Extractor([BlockEncoder(clip, grid)]).features(paths, read))
