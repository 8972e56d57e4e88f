"""Each class's traits as terms of its logit, with the part that the photos and the user give to each."""

import pandas as pd
import torch
from torch import Tensor

from traitshot.core.features import Features
from traitshot.data.support import Support
from traitshot.methods.task import Task
from traitshot.methods.traits.building import nothing_like, summed
from traitshot.traits.rows import Row, own_traits
from traitshot.traits.scoring import TraitScorer, encoder_says
from traitshot.traits.sources.builtin import BANK

PINNED_TRUST = 1.0
CHOSEN_TRUST = 0.1
"""For the bank's phrases that photos chose for a class. They fit those photos by construction, which proves nothing."""


class TraitTerms:
    """`scorer` gives each trait's logit. `logits` has the classes' on the support photos, each group left out."""

    def __init__(self, task: Task, photos: Features, centre: Features) -> None:
        self.table = pd.DataFrame(columns=[*Row._fields, "owner"])
        if task.traits:
            self.table = own_traits(task.traits.descriptions, task.traits.classes)
        self.owners, self.written = (
            self._column("owner").long(),
            torch.tensor((self.table["source"] != BANK).tolist()).bool(),
        )
        scorer = in_logits(task, self._vectors(task))
        self.scorer = scorer._replace(bias=-scorer(centre)[0])
        self.parts, self.logits = self._weighed(photos, task.support)

    def amounts(self, trust: Tensor) -> Tensor:
        """A pinned trait is trusted whatever the photos say, and counts as up to half of its class's traits."""
        pinned, chosen = self._column("pinned"), (~self.written).float()
        floors = PINNED_TRUST * pinned / self._per_class(pinned).clamp_min(2)
        learned = trust * self.parts + CHOSEN_TRUST * chosen / self._per_class(chosen).clamp_min(1)
        return learned.maximum(floors) * self._column("weight")

    def _vectors(self, task: Task) -> dict[str, Tensor]:
        """Each trait less the usual class's words. A name stands in for missing traits if photos can centre it."""
        vectors, by_owner = {}, Support({}, self.owners, ways=task.support.classes)
        for feature, texts in task.texts.items():
            own = texts.traits[self.table.index.tolist()]
            means = by_owner.class_means(own)
            described = means.sum(0) / by_owner.counts.count_nonzero().clamp_min(1)
            vectors[feature] = own - described.lerp(texts.or_names(means).mean(0), coverage(task.support))
        return vectors

    def _weighed(self, photos: Features, support: Support) -> tuple[Tensor, Tensor]:
        """Each written trait's part in its class's logit, and those logits as (photos, classes)."""
        scorer, parts, left_out = self.scorer, torch.zeros(len(self.owners)), torch.zeros(len(support))
        spread = torch.tensor(1e-6)
        for feature, weight in scorer.weights.items() if len(support) else ():
            spread += (weight @ photos[feature].T.cov(correction=0) * weight).sum(1).mean().sqrt()
        for owner in self.owners[self.written].unique():
            columns, rows = self.written & (self.owners == owner), support.labels == owner
            own = TraitScorer({f: weight[columns] for f, weight in scorer.weights.items()}, scorer.bias[columns])
            scores = own({feature: values[rows] for feature, values in photos.items()})
            relatives = Support({}, support.labels[rows], groups=support.group_of[rows])
            weighed, count = relatives.shares[:, None] * scores / spread, int(support.group_counts[owner])
            total = weighed.sum(0)
            parts[columns] = _credence(total, count) / scores.shape[1]
            left_out[rows] = (_credence(total - relatives.group_sums(weighed), count - 1) * scores).mean(1)
        logits = summed(scorer, self.owners, parts, nothing_like(scorer, support.classes))(photos)
        return parts, logits.scatter_(1, support.labels[:, None], left_out[:, None])

    def _column(self, name: str) -> Tensor:
        return torch.tensor(self.table[name].to_numpy("float32"))

    def _per_class(self, values: Tensor) -> Tensor:
        """For each trait, the sum over the traits of its class."""
        return self.owners.bincount(values)[self.owners].float()


def in_logits(task: Task, vectors: dict[str, Tensor]) -> TraitScorer:
    """Scores on the scale of the encoders' own logits, averaged over the encoders."""
    says = encoder_says(vectors)
    weights = {f: task.texts[f].logit_scale * says[f][:, None] * own for f, own in vectors.items()}
    return TraitScorer(weights, torch.zeros(len(next(iter(vectors.values())))))


def coverage(support: Support) -> Tensor:
    """The share of classes that have photos: how far the photos' mean stands for the mean of all that is to come."""
    return (support.counts > 0).float().mean()


def _credence(total: Tensor, photos: int) -> Tensor:
    """1 before any photo, up to 1.4 if their standardised scores bear the trait out, and down to 0 if they deny it."""
    return (1 + 2 * total / (photos + 2)).sigmoid() / torch.tensor(1.0).sigmoid()
