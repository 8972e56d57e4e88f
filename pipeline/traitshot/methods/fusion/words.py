"""What the classes' words say of a photo. Its tensors are those of a fusion head that start with `text_`."""

from torch import Tensor

from traitshot.core.features import Features
from traitshot.methods.traits.head import WEIGHT, TraitsHead


class WordsHead(TraitsHead):
    """The traits' terms plus the class names', less their mean over the classes."""

    def scores(self, features: Features) -> Tensor:
        return _centred(super().scores(features))

    def parts(self, features: Features) -> dict[str, Tensor]:
        scores = self.scores(features)
        if not self.traits:
            return {"class names": scores}
        traits = _centred(scores.new_zeros(scores.shape).index_add(1, self.state["text_owners"], self.terms(features)))
        return {"class names": scores - traits, "traits": traits}

    def trait_shares(self, features: Features) -> dict[str, Tensor]:
        return {text: _centred(share) for text, share in super().trait_shares(features).items()}

    def scaled(self, factor: Tensor) -> "WordsHead":
        linear = (WEIGHT, "text_bias", "text_amounts")
        return WordsHead({name: factor * own if name.startswith(linear) else own for name, own in self.state.items()})


def _centred(scores: Tensor) -> Tensor:
    return scores - scores.mean(-1, keepdim=True)
