"""What a method learns from."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from traitshot.config.settings import Settings
from traitshot.core.features import Features, among
from traitshot.data.support import Support
from traitshot.traits.summary import ClassTexts, Traits


@dataclass(frozen=True)
class Task:
    """The support set, the classes in words, and any unlabelled photos. It holds nothing of the queries.

    texts: what each encoder that reads text makes of the words, under the name of the feature that it is
        compared with. The backbone's is `texts["embedding"]`.
    traits: the tables behind `texts`. An episode that is built from vectors alone has none.
    unlabelled: features of (images, ...).
    pool_related: which of those are in a support photo's group, if any are. Cross-validation does without them.
    pixel_hashes: the support photos', if they are known. A subset of the support set shares them, as it does patches.
    shared: results that the tasks derived from this one, such as its folds, need not work out again.
    """

    support: Support
    texts: dict[str, ClassTexts]
    settings: Settings = field(default_factory=Settings)
    traits: Traits | None = None
    unlabelled: Features | None = None
    pixel_hashes: Sequence[str] = ()
    pool_related: Tensor | None = None
    shared: dict[Any, Any] = field(default_factory=dict, repr=False)

    def shown_to_vision_model(self) -> Tensor:
        """Which support photos some trait was written from."""
        if not (self.traits and self.pixel_hashes):
            return torch.zeros(len(self.support), dtype=torch.bool)
        return torch.tensor(self.traits.written_from(self.pixel_hashes))[self.support.patch_rows]

    def numbered(self, traits: pd.DataFrame) -> list[tuple[int, str]]:
        """A table's `label` and `text` as pairs of a class's number and a text."""
        assert self.traits
        numbers = pd.Index(self.traits.classes["label"]).get_indexer(pd.Index(traits["label"]))
        return list(zip(numbers.tolist(), traits["text"], strict=True))

    def only(self, names: Container[str]) -> "Task":
        """With only these features, and the words that are compared with them."""
        support = replace(self.support, features=among(self.support.features, names))
        pool = self.unlabelled and among(self.unlabelled, names)
        return replace(self, support=support, texts=among(self.texts, names), unlabelled=pool)
