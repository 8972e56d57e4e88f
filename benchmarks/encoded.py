"""A data set as features in memory, from which a benchmark draws many tasks and pools."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor

from traitshot.config.settings import Settings
from traitshot.core.features import Features
from traitshot.data.index import index_data
from traitshot.data.reader import DataReader
from traitshot.data.splits import is_training, query_set
from traitshot.data.support import Support
from traitshot.encoders.extraction import Extractor
from traitshot.methods.fusion.fit import fit_fusion
from traitshot.methods.needs import needed_by
from traitshot.methods.task import Task
from traitshot.model.pool import Pool
from traitshot.traits.classes import classes_of
from traitshot.traits.preparing import prepare_traits
from traitshot.traits.sources.ablation import descriptions_for
from traitshot.traits.summary import ClassTexts, Traits, class_texts

MOST_QUERIES, SAMPLED_QUERIES = 2500, 2000


@dataclass
class Encoded:
    """`labels` numbers each row's class in `classes`, or is -1. Nothing may learn from a row that `is_query`."""

    name: str
    features: Features
    labels: Tensor
    is_query: Tensor
    classes: pd.DataFrame
    settings: Settings

    @classmethod
    def of(cls, data: Path, settings: Settings, most_ways: int = 1000, tests: bool = True) -> "Encoded":
        """Past `most_ways`, evenly spaced classes are kept. Without `tests`, no query is read."""
        images = index_data(data).images
        queries = query_set(images)
        training = images[is_training(images) & ~images["path"].isin(queries["path"])]
        names = sorted(training["label"].unique())
        names = names[:: -(-len(names) // most_ways)]
        training, queries = training[training["label"].isin(names)], queries[queries["label"].isin(names) & tests]
        if len(queries) > MOST_QUERIES:
            queries = queries.sort_values("digest").head(SAMPLED_QUERIES)
        photos, classes = pd.concat([training, queries]), classes_of(training["label"], settings)
        features = Pool(photos, DataReader(data)).encode(Extractor.of(settings))
        assert features
        labels = torch.tensor(pd.Index(classes["label"]).get_indexer(pd.Index(photos["label"])))
        return cls(data.name, features, labels, torch.arange(len(photos)) >= len(training), classes, settings)

    @property
    def ways(self) -> int:
        return len(self.classes)

    @property
    def queries(self) -> Tensor:
        return (self.is_query & (self.labels >= 0)).nonzero()[:, 0]

    def only(self, classes: Sequence[int]) -> "Encoded":
        """The same rows, of which those of other classes are of no class."""
        numbers = torch.full((self.ways + 1,), -1)
        numbers[sorted(classes)] = torch.arange(len(classes))
        return replace(
            self, labels=numbers[self.labels], classes=self.classes.iloc[sorted(classes)].reset_index(drop=True)
        )

    def shuffled(self, seed: int) -> list[Tensor]:
        """Each class's training rows."""
        rows = torch.randperm(len(self.labels), generator=torch.Generator().manual_seed(seed))
        rows = rows[~self.is_query[rows]]
        return [rows[self.labels[rows] == number] for number in range(self.ways)]

    def take(self, rows: Tensor) -> Features:
        return {name: value[rows] for name, value in self.features.items()}

    def task(self, rows: Tensor, pool: Features | None = None) -> Task:
        support = Support(
            {name: value[:, None] for name, value in self.take(rows).items()}, self.labels[rows], ways=self.ways
        )
        return Task(support, self._texts, self.settings, self._traits, pool)

    @cached_property
    def _traits(self) -> Traits:
        bank = needed_by(self.settings, self.settings.method).bank
        return prepare_traits(self.classes, descriptions_for(self.classes, self.settings), self.settings, bank)

    @cached_property
    def _texts(self) -> dict[str, ClassTexts]:
        return class_texts(self._traits)


def long_tail(by_class: list[Tensor], smallest: float, seed: int) -> Tensor:
    """The classes in random order, cut geometrically from their whole size to the `smallest` share of it."""
    order = torch.randperm(len(by_class), generator=torch.Generator().manual_seed(seed)).tolist()
    shares = [smallest ** (place / (len(order) - 1)) for place in order]
    return torch.cat([rows[: max(1, round(share * len(rows)))] for rows, share in zip(by_class, shares, strict=True)])


def some_classes(ways: int, count: int, seed: int) -> list[int]:
    return sorted(torch.randperm(ways, generator=torch.Generator().manual_seed(seed))[: max(1, count)].tolist())


def mix(labels: Tensor, shares: Tensor) -> Tensor:
    """Weights for photos with these labels, which sum to 1 and give each class its share."""
    weights = shares[labels] / labels.bincount()[labels]
    return weights / weights.sum()


def hardest_pairs(data: Encoded, count: int) -> list[list[int]]:
    """The pairs of classes that fusion confuses most at four shots, on other training photos."""
    confusions = torch.zeros(data.ways, data.ways)
    for seed in range(2):
        by_class = data.shuffled(seed)
        head = fit_fusion(data.task(torch.cat([rows[:4] for rows in by_class])))
        chances = head.scores(data.take(rows := torch.cat([rows[4:24] for rows in by_class]))).softmax(1)
        confusions += Support({}, data.labels[rows], ways=data.ways).class_means(chances)
    places = (confusions + confusions.T).triu(1).flatten().topk(count).indices.tolist()
    return [list(divmod(place, data.ways)) for place in places]


def accuracy(data: Encoded, scores: Tensor, rows: Tensor) -> float:
    return 100 * float((scores.argmax(1) == data.labels[rows]).float().mean())


def print_table(title: str, table: pd.DataFrame) -> None:
    """As Markdown, with a mean over the seeds in each cell."""
    table = table.round(1).reset_index().astype(object).fillna("")
    header = [" ".join(map(str, name)).strip() if isinstance(name, tuple) else name for name in table.columns]
    rows = [header, ["---"] * len(header), *table.itertuples(index=False)]
    print(f"\n{title}\n", *("| " + " | ".join(map(str, row)) + " |" for row in rows), sep="\n", flush=True)
