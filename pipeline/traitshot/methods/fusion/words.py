"""What the classes' words say of a photo. Its tensors are those of a fusion head that start with `text_`."""

from torch import Tensor

from traitshot.core.features import Features
from traitshot.methods.head import Head


class WordsHead(Head):
    """`text_weight` (classes, dim) and `text_bias` (classes,), on the backbone's embedding."""

    def scores(self, features: Features) -> Tensor:
        logits = features["embedding"].float() @ self.state["text_weight"].T + self.state["text_bias"]
        return logits - logits.mean(1, keepdim=True)

    def scaled(self, factor: Tensor) -> "WordsHead":
        return WordsHead({name: factor * value for name, value in self.state.items()})
