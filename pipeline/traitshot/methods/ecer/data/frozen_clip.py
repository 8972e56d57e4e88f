"""CLIP as a frozen backbone: its usual features, and the maps of four of its blocks."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from torch import Tensor
from torch.nn import functional as F

from traitshot.core.features import Features, plain_view
from traitshot.encoders.encoder import Encoder, EncoderSpec
from traitshot.encoders.extraction import Extractor
from traitshot.methods.ecer.network.backbones import MAPS, positions


class BlockEncoder(Encoder):
    """The first three maps end each quarter of the tower. The last is the patch tokens in the text space."""

    def __init__(self, clip: Encoder, grid: int) -> None:
        super().__init__(clip.name, clip.runtime)
        self.clip, self.grid = clip, grid

    @cached_property
    def spec(self) -> EncoderSpec:
        own = self.clip.spec
        return own._replace(weights=f"{own.weights} with block maps of {self.grid}")

    @property
    def image(self) -> Callable[..., Features]:
        tower, blocks, isotropic = self.clip.image, self.spec.blocks, self.spec.isotropic
        inner = [blocks[len(blocks) * quarter // 4 - 1] for quarter in (1, 2, 3)] if isotropic else blocks[:3]

        def with_maps(pixels: Tensor, also: Sequence[str]) -> Features:
            features = tower(pixels, [*self.spec.vectors, *(layers := [*inner, "patches"])])
            maps = [self._coarse(features[name], normed=name == "patches" or isotropic) for name in layers]
            usual = {name: value for name, value in features.items() if name not in layers}
            return usual | dict(zip(MAPS, maps, strict=True))

        return with_maps

    def _coarse(self, tokens: Tensor, normed: bool) -> Tensor:
        """(images, positions, width), with fewer positions."""
        tokens = F.layer_norm(tokens, tokens.shape[-1:]) if normed else tokens
        return positions(tokens.mT.unflatten(2, (math.isqrt(tokens.shape[1]), -1)), self.grid)


def clip_features(paths: Sequence[str], read: Callable[[str], bytes], clip: Encoder, grid: int) -> Iterator[Features]:
    """Batches of features, through the store."""
    return map(plain_view, Extractor([BlockEncoder(clip, grid)]).features(paths, read, patches=False))
