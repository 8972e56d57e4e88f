"""Tip-Adapter-F (Zhang et al. 2022): Tip-Adapter with its keys trained."""

from typing import NamedTuple

from torch import Tensor
from torch.nn import functional as F

from traitshot.data.support import Support
from traitshot.methods.baselines import tip_adapter
from traitshot.training.loop import train
from traitshot.training.seeds import seeded

WHILE_TRAINING: tip_adapter.Blend = (2, 3)


class Schedule(NamedTuple):
    epochs: int = 20
    batch_size: int = 256
    learning_rate: float = 1e-3


class TipAdapterF(tip_adapter.TipAdapter):
    def final_keys(self, cache: dict[str, Tensor], support: Support) -> Tensor:
        keys = cache["keys"].clone().requires_grad_()
        head = tip_adapter.blended(cache | {"keys": keys}, WHILE_TRAINING)
        embeddings = {name: value for name, value in support.features.items() if name.endswith("embedding")}

        def loss(rows: Tensor, views: Tensor, done: float) -> Tensor:
            scores = head.scores({name: value[rows, views] for name, value in embeddings.items()})
            return F.cross_entropy(scores, support.labels[rows])

        with seeded(0):
            train(
                "Tip-Adapter-F",
                [keys],
                loss,
                support,
                Schedule(),
                reads=[cache["names"], *embeddings.values()],
                eps=1e-4,
            )
        return keys.detach()
