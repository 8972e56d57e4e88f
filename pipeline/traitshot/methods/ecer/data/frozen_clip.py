"""CLIP as a frozen backbone: its usual features, and the maps of four of its blocks."""

import math
from collections.abc import Iterator, Sequence

from torch import Tensor
from torch.nn import functional as F

from traitshot.core.features import Features, among, plain_view
from traitshot.encoders.encoder import Encoder
from traitshot.encoders.extraction import Extractor, Reader
from traitshot.encoders.inputs import BACKBONE, VECTORS
from traitshot.encoders.passes import Pass
from traitshot.methods.ecer.network.backbones import MAPS, positions


def clip_features(paths: Sequence[str], read: Reader, clip: Encoder, grid: int) -> Iterator[Features]:
    """Batches of features. The first three maps end each quarter of the tower, and the last is in the text space.

    The store does not keep the blocks, which are many times as large as the maps that are left of them.
    """
    blocks, isotropic = clip.spec.blocks, clip.spec.isotropic
    inner = [blocks[len(blocks) * quarter // 4 - 1] for quarter in (1, 2, 3)] if isotropic else blocks[:3]
    own = Pass(BACKBONE, clip, [*VECTORS, *inner, "patches"], clip.spec.preprocessing.cropped("centre"))
    for batch in map(plain_view, Extractor([own]).features(paths, read, keep=False)):
        maps = [*(_coarse(batch[name], grid, isotropic) for name in inner), _coarse(batch["patches"], grid, True)]
        yield among(batch, VECTORS) | dict(zip(MAPS, maps, strict=True))


def _coarse(tokens: Tensor, grid: int, normed: bool) -> Tensor:
    """(images, positions, width), with fewer positions."""
    tokens = F.layer_norm(tokens.float(), tokens.shape[-1:]) if normed else tokens.float()
    return positions(tokens.mT.unflatten(2, (math.isqrt(tokens.shape[1]), -1)), grid).half()
