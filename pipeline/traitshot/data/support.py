"""The support set: the labelled photos' features."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd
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
    Related photos, such as the frames of a clip, have one number in `groups`. Without it each photo stands alone.
    """

    features: Features
    labels: Tensor
    origin: Tensor | None = None
    ways: int = 0
    groups: Tensor | None = None
    multi_label: ClassVar[bool] = False

    @classmethod
    def of(
        cls, features: Features, labels: Iterable[str], classes: Iterable[str], groups: Iterable[str] | None = None
    ) -> "Support":
        """Classes are numbered in the order of the class table. A photo whose group is "" stands alone."""
        number = {label: place for place, label in enumerate(classes)}
        support = cls(features, torch.tensor([number[label] for label in labels], dtype=torch.long), ways=len(number))
        return replace(support, groups=_numbered(groups))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def members(self) -> Tensor:
        """Whether each image is of each class, as (images, classes)."""
        return self.labels[:, None] == torch.arange(self.classes)

    def pairs(self) -> "Support":
        """With a row for each image and each of its labels."""
        return self

    @property
    def base_log_odds(self) -> Tensor:
        """How common each class is, by Laplace's rule. One without photos is taken to be as common as the others."""
        counts = self.counts.float()
        return ((counts.where(counts > 0, counts.sum() / counts.count_nonzero()) + 1) / (len(self) + 2)).logit()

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

    @property
    def group_of(self) -> Tensor:
        return torch.arange(len(self)) if self.groups is None else self.groups

    def group_sums(self, values: Tensor) -> Tensor:
        """(images, ...) -> (images, ...): the sum over the images that share each one's group and class."""
        cells = (self.group_of * self.classes + self.labels).unique(return_inverse=True)[1]
        return torch.zeros_like(values).index_add_(0, cells, values)[cells]

    @cached_property
    def shares(self) -> Tensor:
        """Each image's part of one independent observation of its class."""
        return 1 / self.group_sums(torch.ones(len(self)))

    @cached_property
    def group_counts(self) -> Tensor:
        """How many groups each class has."""
        return (self.class_means(self.shares) * self.counts).round()

    @property
    def worth(self) -> Tensor:
        """`balance` for weighing evidence: a group counts as one photo, however many it has."""
        return self.shares * self.group_counts.sum() / self.counts.count_nonzero() / self.group_counts[self.labels]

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
        return type(self)(features, self.labels[rows], self.patch_rows[rows], self.classes, self.group_of[rows])

    def ranks(self) -> Tensor:
        """Each image's position among those of its class, from 0."""
        order = self.labels.argsort(stable=True)
        starts = self.counts.cumsum(0) - self.counts
        return (torch.arange(len(self)) - starts[self.labels[order]])[order.argsort()]

    def fold_rows(self, count: int) -> list[Tensor]:
        """The rows of up to `count` folds, which hold whole groups and about as many of each class.

        No fold takes all of a class, so a class's only group is in none.
        """
        members: dict[int, set[int]] = {}
        for group, label in zip(self.group_of.tolist(), self.labels.tolist(), strict=True):
            members.setdefault(group, set()).add(label)
        taken, totals, place = np.zeros((count, self.classes)), self.group_counts.numpy(), {}
        for group, labels in members.items():
            own = sorted(labels)
            loads = np.where((taken[:, own] + 1 < totals[own]).all(1), taken[:, own].sum(1), np.inf)
            if np.isfinite(loads.min()):
                place[group] = int(loads.argmin())
                taken[place[group], own] += 1
        fold_of = torch.tensor([place.get(group, -1) for group in self.group_of.tolist()])
        return [(fold_of == fold).nonzero()[:, 0] for fold in sorted(set(place.values()))]

    def folds(self, enough: float = ENOUGH_HELD_OUT) -> Iterator[tuple["Support", Tensor]]:
        """Cross-validation: a smaller support set, and the rows held out of it, until `enough` groups have been."""
        held_out = 0
        for rows in self.fold_rows(FOLDS):
            yield self.subset(~torch.isin(torch.arange(len(self)), rows)), rows
            held_out += len(self.group_of[rows].unique())
            if held_out >= enough:
                return

    def balanced_order(self) -> Tensor:
        """One epoch's rows in random order. Small classes repeat and large ones are cut, to equal size."""
        shuffled = torch.randperm(len(self))
        by_class = shuffled[self.labels[shuffled].argsort(stable=True)]
        starts, each = self.counts.cumsum(0) - self.counts, -(-len(self) // self.classes)
        rows = by_class[starts[:, None] + torch.arange(each) % self.counts[:, None]].flatten()
        return rows[torch.randperm(len(rows))]


class MultiLabelSupport(Support):
    """Each image has any number of labels, so `labels` is `members`. What needs one class a row takes `pairs()`."""

    multi_label = True

    @classmethod
    def of(
        cls,
        features: Features,
        labels: Iterable[Iterable[str]],
        classes: Iterable[str],
        groups: Iterable[str] | None = None,
    ) -> "MultiLabelSupport":
        ordered = list(classes)
        members = torch.tensor([[label in own for label in ordered] for own in map(set, labels)], dtype=torch.bool)
        return cls(features, members.view(-1, len(ordered)), ways=len(ordered), groups=_numbered(groups))

    @property
    def members(self) -> Tensor:
        return self.labels

    def pairs(self) -> Support:
        rows, labels = self.members.nonzero().T
        each = self.subset(rows)
        return Support(each.features, labels, each.origin, self.classes, each.groups)

    @cached_property
    def counts(self) -> Tensor:
        return self.members.sum(0)

    @cached_property
    def group_counts(self) -> Tensor:
        return self._strata[1].group_counts[:-1]

    @property
    def balance(self) -> Tensor:
        """Every image teaches every class something, so all count the same."""
        return torch.ones(len(self))

    @cached_property
    def shares(self) -> Tensor:
        return Support({}, torch.zeros(len(self), dtype=torch.long), groups=self.groups).shares

    def ranks(self) -> Tensor:
        """Each image's earliest position in any of its classes."""
        rows, strata = self._strata
        return torch.full((len(self),), len(self)).scatter_reduce(0, rows, strata.ranks(), "amin")

    def fold_rows(self, count: int) -> list[Tensor]:
        rows, strata = self._strata
        return [rows[fold].unique() for fold in strata.fold_rows(count)]

    @cached_property
    def _strata(self) -> tuple[Tensor, Support]:
        """The pairs and their images' rows, with one more class for the images that have no label."""
        rows, labels = torch.cat([self.members, ~self.members.any(1, keepdim=True)], 1).nonzero().T
        return rows, Support({}, labels, ways=self.classes + 1, groups=self.group_of[rows])


def support_of(features: Features, photos: pd.DataFrame, classes: Iterable[str]) -> Support:
    """For these rows of an index."""
    if "labels" in photos:
        return MultiLabelSupport.of(features, photos["labels"], classes, photos.get("group"))
    return Support.of(features, photos["label"], classes, photos.get("group"))


def _numbered(groups: Iterable[str] | None) -> Tensor | None:
    if groups is None:
        return None
    first: dict[str | int, int] = {}
    return torch.tensor([first.setdefault(group or row, row) for row, group in enumerate(groups)], dtype=torch.long)
