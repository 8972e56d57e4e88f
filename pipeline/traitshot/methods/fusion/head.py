"""Scoring with a fusion head."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from torch import Tensor

from traitshot.core.features import Features
from traitshot.core.products import dots, rough_dots
from traitshot.methods.fusion.words import WordsHead
from traitshot.methods.head import Head
from traitshot.methods.layers import embedded

if TYPE_CHECKING:
    from traitshot.methods.task import Task

KERNEL_OFFSET = 0.35  # lets the regression shift a whole class


class FusionHead(Head):
    """Scores are the text prior plus `kernel(photo, centres) @ coefficients`.

    Each layer has a `mean.` and a `scale.`, and its place in `shares`, in the order of the layers' names.
    """

    prior = "fusion"

    def parts(self, features: Features) -> dict[str, Tensor]:
        return self.words.parts(features) | self.photo_parts(features)

    def scores(self, features: Features) -> Tensor:
        return sum(self.photo_parts(features).values(), self.words.scores(features))

    def photo_parts(self, features: Features) -> dict[str, Tensor]:
        likeness = dots(self._likeness(features), self.coefficients)
        offsets = KERNEL_OFFSET * self.coefficients.sum(1) + self.state.get("bias", 0)
        return {"likeness to the support photos": likeness, "the classes' own offsets": offsets.expand_as(likeness)}

    def photo_shares(self, features: Features) -> Tensor | None:
        """`rows` has the support photo behind each centre, and `photos` their number. Format 1 has neither."""
        if "rows" not in self.state:
            return None
        shares = self._likeness(features).T * self.state["coefficients"]
        return shares.new_zeros(int(self.state["photos"]), shares.shape[1]).index_copy_(0, self.state["rows"], shares)

    def trait_shares(self, features: Features) -> dict[str, Tensor]:
        return self.words.trait_shares(features)

    def traits_used(self, task: "Task") -> Iterable[tuple[int, str]]:
        return self.words.traits

    def trait_weights(self) -> dict[tuple[int, str], float]:
        return self.words.trait_weights()

    def _likeness(self, features: Features) -> Tensor:
        """Without the kernel's offset, which is the same for every photo."""
        cosines = rough_dots(embedded(features, self.state), self.centres)
        return kernel(cosines, self.state["sharpness"]).sub_(KERNEL_OFFSET)

    @cached_property
    def words(self) -> WordsHead:
        return WordsHead({name: value for name, value in self.state.items() if name.startswith("text_")})

    @cached_property
    def centres(self) -> Tensor:
        return self.state["centres"].float()

    @cached_property
    def coefficients(self) -> Tensor:
        return self.state["coefficients"].T.contiguous()


def kernel(cosines: Tensor, sharpness: Tensor) -> Tensor:
    """0 at a right angle and 1 at a cosine of 1, plus the offset. It is linear as `sharpness` nears 0."""
    return ((sharpness * cosines).exp_() - 1).div_(sharpness.exp() - 1).add_(KERNEL_OFFSET)
