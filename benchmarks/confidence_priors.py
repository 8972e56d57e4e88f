"""Fit the priors of the temperature: python -m benchmarks.confidence_priors DATA...

It reads training photos only. Small models of many kinds are drawn from them, and each kind of head gets the prior
under which its confidence on other training photos is closest to its accuracy, for each data set and size apart.
"""

import json
import random
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import torch
import typer
from torch import Tensor
from torch.nn import functional as F

from benchmarks.encoded import Encoded, hardest_pairs, long_tail, some_classes
from benchmarks.rounds import suggested_rounds
from traitshot.config.settings import Settings
from traitshot.methods.registry import method_named
from traitshot.methods.task import Task
from traitshot.model.held_out import hold_out
from traitshot.model.temperature import PRIORS, PRIORS_FILE, Trials, covariates, doubt_of, inverse_temperature

MOST_WAYS = 24
OTHER_METHODS = ("zero_shot", "prototype", "linear_probe", "tip_adapter", "gda")
STEPS, PARTS, LEARNING_RATE, GAP_WEIGHT, DECAY = 70, 5, 0.05, 2.0, 0.001


class Episode(NamedTuple):
    """One model, with its `scores` for other photos and whether it is `right` about each. A `cell` is averaged over."""

    kind: str
    cell: tuple[object, ...]
    known: Tensor
    trials: Trials | None
    doubt: float
    scores: Tensor
    right: Tensor

    @classmethod
    def of(
        cls,
        cell: tuple[object, ...],
        data: Encoded,
        task: Task,
        judged: Tensor,
        method: str = "fusion",
        chosen: float = 0,
    ) -> "Episode":
        head = (fit := method_named(method).fit)(task)
        held_out, scores = hold_out(head, fit, task), head.scores(data.take(judged))
        trials, right = held_out.trials if held_out else None, (scores.argmax(1) == data.labels[judged]).float()
        return cls(head.prior, (*cell, method), covariates(head, task, chosen), trials, doubt_of(task), scores, right)

    def confidence(self, prior: Tensor) -> Tensor:
        best = (inverse_temperature(prior, self.known, self.trials, self.doubt) * self.scores).softmax(1).amax(1)
        return (1 - self.doubt) * best + self.doubt / self.scores.shape[1]


def random_labels(
    data: Encoded, cell: tuple[str, str], draws: dict[int, int], method: str = "fusion"
) -> Iterator[Episode]:
    """`draws` has the number of draws for each number of shots."""
    for shots, count in draws.items():
        for seed in range(count):
            by_class = data.shuffled(1000 * shots + seed)
            if shots < min(map(len, by_class)):
                support = torch.cat([rows[:shots] for rows in by_class])
                judged = torch.cat([rows[shots : shots + max(8, 150 // data.ways)] for rows in by_class])
                yield Episode.of((*cell, shots), data, data.task(support), judged, method)


def with_a_pile(data: Encoded, name: str, seed: int) -> Iterator[Episode]:
    by_class = data.shuffled(seed)
    piles = [rows[: min(50, round(0.7 * len(rows)))] for rows in by_class]
    judged = torch.cat([rows[len(pile) :][:20] for rows, pile in zip(by_class, piles, strict=True)])
    pile = torch.cat(piles)
    for shots in (0, 1, 2 + 2 * (seed % 2)):
        support, rest = torch.cat([rows[:shots] for rows in piles]), [rows[shots:] for rows in piles]
        pool = long_tail(rest, 0.1, seed) if seed % 3 == 2 else torch.cat(rest)
        yield Episode.of((name, "pool", shots), data, data.task(support, data.take(pool)), judged)
    for per_class, (own, rows) in suggested_rounds(data, pile, (1, 2, 4), named=bool(seed % 2)).items():
        cell = (name, "suggested", per_class)
        yield Episode.of(cell, own, own.task(rows), judged, chosen=1)
        if per_class == (1, 2, 4)[seed % 3]:
            yield Episode.of(cell, own, own.task(rows, own.take(pile[~torch.isin(pile, rows)])), judged, chosen=1)


def episodes(whole: Encoded) -> Iterator[Episode]:
    name, data = whole.name, whole.only(some_classes(whole.ways, MOST_WAYS, 0))
    yield from random_labels(whole, (name, "all"), {0: 1, 1: 2})
    yield from random_labels(data, (name, "many"), {1: 8, 2: 4, 4: 2})
    pairs = [whole.only(pair) for pair in hardest_pairs(whole, 2)]
    for number, pair in enumerate(pairs):
        yield from random_labels(pair, (name, f"hard {number}"), {0: 1, 1: 20, 2: 10, 4: 4})
    for seed in range(4):
        few = whole.only(some_classes(whole.ways, 2 + seed % 2, seed))
        yield from random_labels(few, (name, "few"), {0: 1, 1: 3, 2: 1})
    for method, (part, own) in product(OTHER_METHODS, {"many": data, "hard 0": pairs[0]}.items()):
        yield from random_labels(own, (name, part), {1: 3, 2: 1}, method)
    if min(map(len, data.shuffled(0))) >= 16:
        for seed in range(3):
            yield from with_a_pile(whole.only(some_classes(whole.ways, (12, MOST_WAYS, 12)[seed], seed)), name, seed)
            yield from with_a_pile(pairs[seed % 2], f"{name} pair", seed)


def fitted(drawn: list[Episode], start: Tensor) -> Tensor:
    """Minimises the log loss of being right, plus each cell's gap between confidence and accuracy."""
    cells = defaultdict(list)
    for episode in drawn:
        cells[episode.cell].append(episode)
    prior, chance = start.clone().requires_grad_(), random.Random(0)
    optimiser = torch.optim.Adam([prior], betas=(0.8, 0.95))
    for step in range(STEPS):
        optimiser.zero_grad()
        (DECAY * prior[3:].square().sum()).backward()
        for own in chance.sample(list(cells.values()), len(cells) // PARTS):
            pairs = [(episode.confidence(prior), episode.right) for episode in own]
            loss = torch.stack([F.binary_cross_entropy(*pair) for pair in pairs]).sum()
            gap = torch.stack([(confidence - right).mean() for confidence, right in pairs]).mean()
            (
                (loss + GAP_WEIGHT * len(own) * F.smooth_l1_loss(gap, torch.zeros(()), beta=0.03)) * PARTS / len(drawn)
            ).backward()
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(1, 2 - 2 * step / STEPS)
        optimiser.step()
    return prior.detach()


def write(priors: dict[str, Tensor]) -> None:
    lines = (
        f'  "{kind}": {json.dumps([round(value, 2) + 0 for value in own.tolist()])}' for kind, own in priors.items()
    )
    PRIORS_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main(data: list[Path]) -> None:
    drawn = [episode for path in data for episode in episodes(Encoded.of(path, Settings()))]
    write({kind: fitted([own for own in drawn if own.kind == kind], start) for kind, start in PRIORS.items()})


if __name__ == "__main__":
    typer.run(main)
