"""Training the MPG against the selected properties (section V-D)."""

from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.config.settings import MPGSettings
from traitshot.core.products import picked_dots
from traitshot.data.support import Support
from traitshot.methods.bct.focus import claims, focus_loss
from traitshot.methods.bct.mpg import MultiPropertyGenerator, unit_patches
from traitshot.training.loop import within_memory
from traitshot.training.seeds import seeded
from traitshot.training.support_phase import SupportPhase
from traitshot.traits.properties import Selection


def info_nce(similarities: Tensor, temperature: float) -> Tensor:
    """BCT-CLIP Eq. 5, as a mean over images and tokens.

    similarities: (images, M, 1 + negatives), the positive first.
    """
    return -F.log_softmax(similarities / temperature, dim=-1)[..., 0].mean()


@dataclass(frozen=True)
class PropertyPool:
    """Every class's positive captions, laid out for sampling.

    The captions of class c's m-th cluster are `counts[c, m]` rows of `vectors`, from `starts[c, m]`.
    `confusions` (classes, 5) lists each class's confusion classes, and `others` the remaining ones.
    """

    vectors: Tensor
    starts: Tensor
    counts: Tensor
    confusions: Tensor
    others: Tensor

    @classmethod
    def of(cls, selection: Selection) -> "PropertyPool":
        properties, confusions, captions, *_ = selection  # the rows follow the order of the classes
        labels = pd.Index(properties["label"].unique())
        sizes = torch.tensor(properties.groupby(["label", "rank"], sort=False).size().to_numpy())
        starts, counts = (sizes.cumsum(0) - sizes).view(len(labels), -1), sizes.view(len(labels), -1)
        hard = torch.tensor(labels.get_indexer(pd.Index(confusions["confused_with"]))).view(len(labels), -1)
        easy = (~torch.eye(len(labels), dtype=torch.bool)).scatter_(1, hard, False)
        others = easy.nonzero()[:, 1].view(len(labels), -1) if easy.any() else hard
        return cls(captions.of(properties["caption"]), starts, counts, hard, others)

    def centres(self) -> Tensor:
        """The direction of each class's clusters, as (classes, M, dim)."""
        sums = F.embedding_bag(torch.arange(len(self.vectors)), self.vectors, self.starts.flatten(), mode="sum")
        return F.normalize(sums, dim=-1).unflatten(0, self.starts.shape)

    def sample(self, labels: Tensor, hard: int, general: int) -> Tensor:
        """Rows of `vectors`, as (images, M, 1 + hard + general).

        Token m's positive comes from its class's m-th cluster. A negative comes from any cluster of a
        confusion class, or of another class.
        """
        images, tokens = len(labels), self.counts.shape[1]

        def draw(candidates: Tensor, count: int) -> Tensor:
            return candidates[labels[:, None, None], torch.randint(candidates.shape[1], (images, tokens, count))]

        own = labels[:, None, None].expand(images, tokens, 1)
        classes = torch.cat([own, draw(self.confusions, hard), draw(self.others, general)], -1)
        ranks = torch.randint(tokens, classes.shape)
        ranks[..., 0] = torch.arange(tokens)
        return self.starts[classes, ranks] + (torch.rand(classes.shape) * self.counts[classes, ranks]).long()


def hard_negatives(settings: MPGSettings, done: float) -> int:
    """How many of the negatives are hard, once `done` (0 to 1) of the training has passed."""
    first, last = settings.hard_share
    return round(settings.negatives * (first + done * (last - first)))


@within_memory("Lower `views`")
def train_mpg(
    support: Support, selection: Selection, settings: MPGSettings, seed: int, device: torch.device
) -> tuple[MultiPropertyGenerator, list[float]]:
    """The trained generator, on the CPU, and each epoch's loss."""
    pool = PropertyPool.of(selection)
    patches, vectors, patch_rows = support.features["patches"].to(device), pool.vectors.to(device), support.patch_rows
    centres = pool.centres().to(device)

    def loss(rows: Tensor, views: Tensor, done: float) -> Tensor:
        hard, labels = hard_negatives(settings, done), support.labels[rows]
        drawn = pool.sample(labels, hard, settings.negatives - hard).to(device)
        shown = unit_patches(patches[patch_rows[rows], views])
        tokens, attention = mpg.attend(shown)
        contrast = info_nce(picked_dots(tokens, vectors, drawn), settings.temperature)
        return contrast + settings.focus * focus_loss(attention, claims(shown, centres[labels]))

    batch_size = max(settings.batch_size, len(support) // settings.max_steps_per_epoch)
    schedule = settings.model_copy(update={"batch_size": batch_size})
    with seeded(seed):
        mpg = MultiPropertyGenerator(patches.shape[-1], pool.counts.shape[1], settings.layers).to(device)
    reads = [*vars(pool).values(), support.features["embedding"]]
    losses = SupportPhase("Training the MPG", mpg.parameters(), loss, support, schedule, reads=reads).run(seed)
    return mpg.cpu().requires_grad_(False), losses
