"""What every method learns from: the support photos' features, and the classes in words."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from traitshot.encoders.features import Features

FOLDS = 4
ENOUGH_HELD_OUT = 400


class ClassTexts(NamedTuple):
    """One unit vector a class for each kind of text, or zeros where a class has none. Each is (classes, dim)."""

    names: Tensor
    descriptions: Tensor
    properties: Tensor
    entities: Tensor

    def or_names(self, vectors: Tensor) -> Tensor:
        """With its name for each class that has no text of this kind."""
        return vectors.where(vectors.any(1, keepdim=True), self.names)


@dataclass(frozen=True)
class Support:
    """features: (images, views, ...), where view 0 is the plain one. labels: (images,), with every class.

    The patches are too large to copy, so a subset shares them, and `origin` has each image's row in them.
    """

    features: Features
    labels: Tensor
    origin: Tensor | None = None

    @classmethod
    def of(cls, features: Features, labels: Iterable[str]) -> "Support":
        """Classes are numbered in the sorted order of their labels, as in the class table."""
        labels = list(labels)
        number = {label: place for place, label in enumerate(sorted(set(labels)))}
        return cls(features, torch.tensor([number[label] for label in labels]))

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def counts(self) -> Tensor:
        return self.labels.bincount()

    @property
    def classes(self) -> int:
        return len(self.counts)

    @property
    def balance(self) -> Tensor:
        """A weight for each image, with mean 1, under which every class counts the same."""
        return len(self) / self.classes / self.counts[self.labels]

    def class_means(self, values: Tensor) -> Tensor:
        """(images, ...) -> (classes, ...)."""
        sums = values.new_zeros(self.classes, *values.shape[1:], dtype=torch.float32)
        sums.index_add_(0, self.labels, values.float())
        return sums / self.counts.view(-1, *[1] * (values.ndim - 1))

    @property
    def patch_rows(self) -> Tensor:
        return torch.arange(len(self)) if self.origin is None else self.origin

    def plain(self, rows: Tensor) -> Features:
        """These images as queries: their plain views."""
        return {n: value[self.patch_rows[rows] if n == "patches" else rows, 0] for n, value in self.features.items()}

    def subset(self, rows: Tensor) -> "Support":
        features = {name: value if name == "patches" else value[rows] for name, value in self.features.items()}
        return Support(features, self.labels[rows], self.patch_rows[rows])

    def without(self, *prefixes: str) -> "Support":
        return replace(self, features={name: v for name, v in self.features.items() if not name.startswith(prefixes)})

    def places(self) -> Tensor:
        """Each image's position among those of its class, from 0."""
        order = self.labels.argsort(stable=True)
        starts = self.counts.cumsum(0) - self.counts
        return (torch.arange(len(self)) - starts[self.labels[order]])[order.argsort()]

    def folds(self) -> Iterator[tuple["Support", Tensor]]:
        """Cross-validation: a smaller support set, and the rows held out of it with all their views.

        A class's only photo is never held out. The folds stop once they have given enough photos to judge by.
        """
        fold_of = (self.places() % FOLDS).where(self.counts[self.labels] > 1, -1)
        held_out = 0
        for fold in range(int(fold_of.max()) + 1):
            rows = (fold_of == fold).nonzero()[:, 0]
            yield self.subset(fold_of != fold), rows
            held_out += len(rows)
            if held_out >= ENOUGH_HELD_OUT:
                return

    def balanced_order(self) -> Tensor:
        """One epoch's rows in random order. Small classes repeat and large ones are cut, to equal size."""
        shuffled = torch.randperm(len(self))
        by_class = shuffled[self.labels[shuffled].argsort(stable=True)]
        starts, each = self.counts.cumsum(0) - self.counts, -(-len(self) // self.classes)
        rows = by_class[starts[:, None] + torch.arange(each) % self.counts[:, None]].flatten()
        return rows[torch.randperm(len(rows))]
