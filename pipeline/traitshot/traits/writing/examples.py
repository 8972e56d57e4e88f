"""The training photos, by which written traits are judged."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import pandas as pd
import torch

from traitshot.config.settings import Settings
from traitshot.core.features import gathered
from traitshot.data.catalog import domain_for
from traitshot.data.support import Support
from traitshot.encoders.extraction import Extractor, Reader
from traitshot.traits.preparing import embed_words
from traitshot.traits.scoring import Embeddings, class_scores, judged

CONFIRMED_FROM = 0.1


@dataclass(frozen=True)
class Examples:
    """`photos` has a row of the index for each image of `support`, whose labels number the rows of `classes`."""

    photos: pd.DataFrame
    classes: pd.DataFrame
    support: Support
    settings: Settings

    @classmethod
    def encode(cls, photos: pd.DataFrame, read: Reader, classes: pd.DataFrame, settings: Settings) -> "Examples":
        batches = Extractor.of(settings).features(photos["path"].tolist(), read)
        support = Support.of(gathered(batches, len(photos)), photos["label"], classes["label"], photos.get("group"))
        return cls(photos, classes, support, settings)

    @property
    def domain(self) -> str:
        return self.settings.domain or domain_for(self.classes["dataset"].iloc[0])

    def name_of(self, label: str) -> str:
        return self.classes.loc[self.classes["label"] == label, "name"].item()

    def only(self, keep: Iterable[bool]) -> "Examples":
        rows = list(keep)
        return replace(self, photos=self.photos[rows], support=self.support.subset(torch.tensor(rows)))

    def scored(self, traits: pd.DataFrame) -> pd.DataFrame:
        """The rows with their `score`, which is NaN where these photos cannot judge."""
        return judged(traits, self._embedded(traits), self.support, self.classes)

    def confirm(self, traits: pd.DataFrame) -> pd.Series:
        """Whether the photos alone, without the class's name, bear out each row."""
        scores = class_scores(traits["text"], self._embedded(traits), self.support).numpy()
        owners = pd.Index(self.classes["label"]).get_indexer(pd.Index(traits["label"]))
        return pd.Series(scores[owners, range(len(traits))] >= CONFIRMED_FROM, traits.index)

    def _embedded(self, traits: pd.DataFrame) -> Embeddings:
        return embed_words(self.classes, traits, self.settings, bank=False)
