"""Heads that are made of other heads, whatever their classes."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from torch import Tensor

from traitshot.core.features import Features
from traitshot.core.tensors import State, to_tensor
from traitshot.methods.head import Head
from traitshot.methods.registry import head_name

if TYPE_CHECKING:
    from traitshot.methods.task import Task

HEAD_CLASS = "head_class"


class Wrapper(Head):
    """Each inner head's tensors are kept under its name. The last one speaks for them all, unless overridden."""

    def __init__(self, state: State, **heads: Head) -> None:
        inner = {f"{name}.{key}": value for name, head in heads.items() for key, value in packed(head).items()}
        super().__init__(state | inner)
        self.heads, self.main = heads, [*heads.values()][-1]
        self.prior, self.word_parts = self.main.prior, self.main.word_parts

    def parts(self, features: Features) -> dict[str, Tensor]:
        return self.main.parts(features)

    def photo_shares(self, features: Features) -> Tensor | None:
        return self.main.photo_shares(features)

    def trait_shares(self, features: Features) -> dict[str, Tensor]:
        return self.main.trait_shares(features)

    def traits_used(self, task: "Task") -> Iterable[tuple[int, str]]:
        return self.main.traits_used(task)

    def trait_weights(self) -> dict[tuple[int, str], float]:
        return self.main.trait_weights()

    def pool_labels(self) -> State:
        return self.main.pool_labels()

    def attention(self, features: Features) -> Tensor | None:
        return self.main.attention(features)


def packed(head: Head) -> State:
    """Its tensors, and one more that names its class."""
    return head.state | {HEAD_CLASS: to_tensor(head_name(head))}
