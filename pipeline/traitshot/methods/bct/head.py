"""The hybrid cache as a classifier: class and property prototypes beside zero-shot CLIP (section V-F)."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from torch import Tensor

from traitshot.core.features import Features
from traitshot.core.tensors import under
from traitshot.methods.bct.mpg import MultiPropertyGenerator, unit_patches
from traitshot.methods.head import LOGIT_SCALE, Head, cache_affinity, clip_scores

if TYPE_CHECKING:
    from traitshot.methods.task import Task


class CacheScores(NamedTuple):
    class_cache: Tensor
    property_cache: Tensor

    @property
    def total(self) -> Tensor:
        """The score that decides (section V-F)."""
        return self.class_cache + self.property_cache


def cache_scores(cache: Mapping[str, Tensor], embedding: Tensor, tokens: Tensor) -> CacheScores:
    """BCT-CLIP Eq. 6, on plain cosines.

    embedding: (images, dim). tokens: (images, M, dim). The cache holds `names` and `class_keys`
    (classes, dim), `property_keys` (classes, M, dim), and the scalars `alpha`, `beta` and `sharpness`.
    """
    clip, keys = clip_scores(embedding, cache["names"]), cache["property_keys"]
    by_class = cache_affinity(embedding.float(), cache["class_keys"], cache["sharpness"])
    by_key = cache_affinity(tokens, keys.flatten(0, 1), cache["sharpness"]).mean(1)
    by_property = by_key.unflatten(1, keys.shape[:2]).sum(-1)
    return CacheScores(clip + cache["beta"] * by_class, clip + cache["alpha"] * by_property)


class BCTHead(Head):
    """The caches, and the MPG's weights under `mpg.`."""

    @cached_property
    def mpg(self) -> MultiPropertyGenerator:
        return MultiPropertyGenerator.from_state(under("mpg.", self.state))

    def scores(self, features: Features) -> Tensor:
        by_class, by_property = self.parts(features).values()
        return by_class + by_property

    def parts(self, features: Features) -> dict[str, Tensor]:
        scores = cache_scores(self.state, features["embedding"], self.mpg(features["patches"]))
        return {name.replace("_", " "): LOGIT_SCALE / 2 * part for name, part in scores._asdict().items()}

    def traits_used(self, task: "Task") -> Iterable[tuple[int, str]]:
        from traitshot.traits.properties import dominant_properties

        assert task.traits
        return task.numbered(dominant_properties(task.support, task.traits, task.settings.traits).query("text != ''"))

    def attention(self, features: Features) -> Tensor:
        return self.mpg.attend(unit_patches(features["patches"]))[1]
