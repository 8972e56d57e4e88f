"""Tip-Adapter-F (Zhang et al. 2022): Tip-Adapter with its keys trained."""

from typing import NamedTuple

from torch import Tensor, nn
from torch.nn import functional as F

from traitshot.data.support import Support
from traitshot.methods.baselines import tip_adapter
from traitshot.training.support_phase import SupportPhase

WHILE_TRAINING: tip_adapter.Blend = (2, 3)


class Schedule(NamedTuple):
    epochs: int = 20
    batch_size: int = 256
    learning_rate: float = 1e-3


class TipAdapterF(tip_adapter.TipAdapter):
    def final_keys(self, cache: dict[str, Tensor], support: Support) -> Tensor:
        keys = nn.Parameter(cache["keys"].clone())
        head = tip_adapter.blended(cache | {"keys": keys}, WHILE_TRAINING)
        embeddings = {name: value for name, value in support.features.items() if name.endswith("embedding")}

        def loss(rows: Tensor, views: Tensor, done: float) -> Tensor:
            scores = head.scores({name: value[rows, views] for name, value in embeddings.items()})
            return F.cross_entropy(scores, support.labels[rows])

        reads = [cache["names"], *embeddings.values()]
        SupportPhase("Tip-Adapter-F", [keys], loss, support, Schedule(), reads=reads, eps=1e-4).run(seed=0)
        return keys.detach()
