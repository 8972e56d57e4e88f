"""Scoring with a head that has also learned from unlabelled photos."""

from torch import Tensor

from traitshot.core.features import Features
from traitshot.core.products import dots
from traitshot.core.tensors import State, under
from traitshot.methods.head import Head
from traitshot.methods.layers import embedded
from traitshot.methods.wrapper import Wrapper

POOL_LABELS = ("classes", "confidence", "sample_weight")


class PooledHead(Wrapper):
    """The scores of `base` plus a linear term. Its size does not follow the pool's, apart from three numbers a photo.

    Its own tensors start with `pool.`. `weight` (classes, joined dim) and `bias` (classes,) act on the layers as the
    pool standardises them.
    """

    def __init__(self, state: State, base: Head) -> None:
        super().__init__(state, base=base)
        self.pool, self.prior = under("pool.", state), "pool"

    @classmethod
    def of(cls, base: Head, pool: State) -> "PooledHead":
        return cls({f"pool.{name}": value for name, value in pool.items()}, base)

    def scores(self, features: Features) -> Tensor:
        return self.main.scores(features) + self._likeness(features)

    def parts(self, features: Features) -> dict[str, Tensor]:
        return self.main.parts(features) | {"likeness to the unlabelled photos": self._likeness(features)}

    def pool_labels(self) -> State:
        return {name: self.pool[name] for name in POOL_LABELS if name in self.pool}

    def _likeness(self, features: Features) -> Tensor:
        return dots(embedded(features, self.pool), self.pool["weight"]) + self.pool["bias"]
