"""Progressive visual-semantic aggregation: what a class's name and entities find in one support image.

Every tensor here has a branch for the class name, then one for each entity. The branches share weights,
so a class may have any number of entities.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from traitshot.methods.ecer.presets import Aggregation

SLOPE = 0.2


class FusionLayer(nn.Module):
    """Concatenation, then a two-layer network."""

    def __init__(self, inputs: int, settings: Aggregation) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(inputs, settings.hidden),
            nn.LeakyReLU(SLOPE),
            nn.Dropout(settings.dropout),
            nn.Linear(settings.hidden, settings.width),
        )

    def forward(self, *parts: Tensor) -> Tensor:
        return self.layers(torch.cat(parts, -1))


class SVPE(nn.Module):
    """Semantic-guided visual pattern extraction at one block."""

    def __init__(self, channels: int, settings: Aggregation) -> None:
        super().__init__()
        self.query = nn.Linear(settings.width, channels)
        self.fusion = FusionLayer(channels + settings.width, settings)

    def forward(self, semantics: Tensor, places: Tensor) -> Tensor:
        """The positions pooled by their relevance, and fused with the semantics (ECER-FSL Eq. 7).

        semantics: (images, branches, width), places: (images, positions, channels).
        """
        relevance = F.normalize(self.query(semantics), dim=-1) @ F.normalize(places, dim=-1).mT
        return self.fusion(relevance @ places / places.shape[1], semantics)


class PVSA(nn.Module):
    """SVPE runs at the last `settings.blocks` blocks, whose maps have `channels`."""

    def __init__(self, channels: Sequence[int], dim: int, text_dim: int, settings: Aggregation) -> None:
        super().__init__()
        width, blocks = settings.width, settings.blocks
        self.entry = nn.Linear(text_dim, width)
        self.blocks = nn.ModuleList(SVPE(own, settings) for own in channels[len(channels) - blocks :])
        self.merge = FusionLayer(max(1, blocks) * width, settings)
        self.calibration = FusionLayer(dim + width, settings) if settings.calibration else None
        self.residual = settings.residual
        self.name_out, self.entity_out = nn.Linear(width, dim), nn.Linear(width, dim)
        if settings.shortcut:  # training then starts from the shortcut's prototypes
            silence(self.name_out)
            silence(self.entity_out)

    def progress(self, texts: Tensor, maps: Sequence[Tensor]) -> list[Tensor]:
        """Each block's pattern (ECER-FSL Eq. 6). Each block's semantics are the text plus the last pattern."""
        semantics = start = self.entry(texts)
        steps = []
        for block, places in zip(self.blocks, maps[len(maps) - len(self.blocks) :], strict=True):
            steps.append(block(semantics, F.layer_norm(places.float(), places.shape[-1:])))
            semantics = start + steps[-1]
        return steps

    def patterns(self, texts: Tensor, maps: Sequence[Tensor]) -> Tensor:
        """Every block's pattern, fused into one for each branch (ECER-FSL Eq. 8). With no block, the text alone."""
        return self.merge(*self.progress(texts, maps) or [self.entry(texts)])

    def forward(self, texts: Tensor, present: Tensor, maps: Sequence[Tensor], embedding: Tensor) -> Tensor:
        """The term that β weighs in prototype calibration, as (images, dim).

        texts: (images, branches, text_dim), present: (images, branches), embedding: (images, dim).
        """
        branches = self.patterns(texts, maps)
        if self.calibration is not None:
            fused = self.calibration(embedding[:, None].expand(-1, texts.shape[1], -1), branches)
            branches = branches + fused if self.residual else fused
        return self.name_out(branches[:, 0]) + entity_mean(self.entity_out(branches), present)


def silence(layer: nn.Linear) -> None:
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)


def entity_mean(branches: Tensor, present: Tensor) -> Tensor:
    """The mean over each image's entity branches, or zeros if it has none."""
    weights = present[:, 1:, None].to(branches.dtype)
    return (branches[:, 1:] * weights).sum(1) / weights.sum(1).clamp_min(1)


def calibrated(visual: Tensor, semantic: Tensor, shots: Tensor | int, alpha: Tensor | float) -> Tensor:
    """The prototype C of ECER-FSL Eq. 9, with β = 1 - α, from the means of its two terms over the shots.

    Each shot is new evidence and the words are not, so the visual term counts once for each.
    """
    return alpha * shots * visual + (1 - alpha) * semantic
