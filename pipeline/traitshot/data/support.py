"""The support set: the labelled photos' features."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from traitshot.core.features import Features

FOLDS = 4
ENOUGH_HELD_OUT = 400


@dataclass(frozen=True)
class Support:
    """features: (images, views, ...), where view 0 is the plain one. labels: (images,).

    The patches are too large to copy, so a subset shares them, and `origin` has each image's row in them.
    `ways` is the number of classes, which must be given if the last ones have no photo.
    """

    features: Features
    labels: Tensor
    origin: Tensor | None = None
    ways: int = 0

    @classmethod
    def of(cls, features: Features, labels: Iterable[str], classes: Iterable[str]) -> "Support":
        """Classes are numbered in the order of the class table."""
        number = {label: place for place, label in enumerate(classes)}
        return cls(features, torch.tensor([number[label] for label in labels], dtype=torch.long), ways=len(number))

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def counts(self) -> Tensor:
        return self.labels.bincount(minlength=self.ways)

    @property
    def classes(self) -> int:
        return len(self.counts)

    @property
    def balance(self) -> Tensor:
        """A weight for each image, with mean 1, under which every class counts the same."""
        return len(self) / self.counts.count_nonzero() / self.counts[self.labels]

    def class_means(self, values: Tensor) -> Tensor:
        """(images, ...) -> (classes, ...), with zeros for a class that has no photo."""
        sums = values.new_zeros(self.classes, *values.shape[1:], dtype=torch.float32)
        sums.index_add_(0, self.labels, values.float())
        return sums / self.counts.clamp_min(1).view(-1, *[1] * (values.ndim - 1))

    @property
    def patch_rows(self) -> Tensor:
        return torch.arange(len(self)) if self.origin is None else self.origin

    def plain(self, rows: Tensor) -> Features:
        """These images as queries: their plain views."""
        return {n: value[self.patch_rows[rows] if n == "patches" else rows, 0] for n, value in self.features.items()}

    def subset(self, rows: Tensor) -> "Support":
        features = {name: value if name == "patches" else value[rows] for name, value in self.features.items()}
        return Support(features, self.labels[rows], self.patch_rows[rows], self.classes)

    def without(self, *prefixes: str) -> "Support":
        return replace(self, features={name: v for name, v in self.features.items() if not name.startswith(prefixes)})

    def ranks(self) -> Tensor:
        """Each image's position among those of its class, from 0."""
        order = self.labels.argsort(stable=True)
        starts = self.counts.cumsum(0) - self.counts
        return (torch.arange(len(self)) - starts[self.labels[order]])[order.argsort()]

    def folds(self) -> Iterator[tuple["Support", Tensor]]:
        """Cross-validation: a smaller support set, and the rows held out of it with all their views.

        A class's only photo is never held out. The folds stop once they have given enough photos to judge by.
        """
        fold_of = (self.ranks() % FOLDS).where(self.counts[self.labels] > 1, -1)
        held_out = 0
        for fold in range(max(fold_of.tolist(), default=-1) + 1):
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
