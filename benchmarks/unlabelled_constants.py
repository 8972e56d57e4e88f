"""Fit the constants of learning from a pool: python -m benchmarks.unlabelled_constants DATA DATA...

It reads training photos only. Pools of every kind are drawn from them, and the constants follow the gradient of
the error on other training photos, with a penalty wherever a pool does harm. Each set is first left out in turn, which
shows what a pool gains on a new set and what each term is worth there. A term that is worth nothing is deleted.
"""

import json
import logging
import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import torch
import typer
from torch import Tensor
from torch.nn import functional as F

from benchmarks.encoded import Encoded, long_tail, mix, print_table, some_classes
from traitshot.config.settings import Settings
from traitshot.core.console import logger
from traitshot.core.features import Features, joined
from traitshot.labelling.suggestions import choose
from traitshot.methods.fusion.fit import fit_fusion
from traitshot.methods.unlabelled.composition import CONSTANTS, CONSTANTS_FILE, Constants, PoolStatistics
from traitshot.methods.unlabelled.fit import learn, space_of

DRAWS = 4
MOST_WAYS = (24, 12, 12, 12)
IMPORTANCE = {"even": 6.0}  # any other kind of pool has 1
ALLOWED_LOSS = torch.tensor([0.02, 0.0])  # on an even mix, and on one like the pool's
HARM = 1.5
SHARPNESS = 12.0
STEPS, BATCH, LEARNING_RATE = 120, 8, 0.02

Terms = dict[tuple[str, str], Tensor]
"""The constants, flat."""


class Episode(NamedTuple):
    """The head's `scores` for other photos, their `points` and `labels`, and `mixes`: two weightings of them."""

    data: str
    kind: str
    statistics: PoolStatistics
    scores: Tensor
    points: Tensor
    labels: Tensor
    mixes: Tensor

    def pooled(self, terms: Terms) -> Tensor:
        learned = learn(self.statistics, nested(terms))
        return self.scores + self.points @ learned.weight.T + learned.bias

    def gain(self, terms: Terms) -> float:
        before, after = (scores.argmax(1) == self.labels for scores in (self.scores, self.pooled(terms)))
        return 100 * float((self.mixes @ (after.float() - before.float())).mean())


def nested(terms: Terms) -> Constants:
    constants: Constants = {name: {} for name in CONSTANTS}
    for (name, covariate), value in terms.items():
        constants[name][covariate] = value
    return constants


def episodes(whole: Encoded, foreign: Encoded, seed: int) -> Iterator[Episode]:
    data = whole.only(some_classes(whole.ways, MOST_WAYS[seed], seed))
    by_class, ways = data.shuffled(seed), data.ways
    most = 4
    cuts = [most + min(50, int(0.72 * (len(rows) - most))) for rows in by_class]
    pools = [rows[most:cut] for rows, cut in zip(by_class, cuts, strict=True)]
    others = torch.cat([rows[cut : cut + 30] for rows, cut in zip(by_class, cuts, strict=True)])
    supports = [torch.cat([rows[:shots] for rows in by_class]) for shots in (0, 1, 2 + 2 * (seed % 2))]
    heads = {}

    def each(
        kind: str, own: Encoded, rows: Tensor, draws: list[Tensor], outliers: Features | None = None
    ) -> Iterator[Episode]:
        pool = joined([own.take(rows), outliers]) if outliers else own.take(rows)
        space, judged = space_of(own.task(rows[:0], pool)), others[own.labels[others] >= 0]
        labels, sizes = own.labels[judged], (own.labels[rows] + 1).bincount(minlength=own.ways + 1)[1:]
        mixes, points = (
            torch.stack([mix(labels, torch.ones(own.ways)), mix(labels, sizes)]),
            space.project(own.take(judged)),
        )
        for support in (draw[own.labels[draw] >= 0] for draw in draws):
            if (key := (*own.classes["label"], *support.tolist())) not in heads:
                heads[key] = (head := fit_fusion(own.task(support))), head.scores(own.take(judged))
            head, scores = heads[key]
            yield Episode(
                whole.name, kind, PoolStatistics.of(head, own.task(support, pool), space), scores, points, labels, mixes
            )

    even, tail, half = (
        torch.cat(pools),
        long_tail(pools, (0.1, 0.02)[seed % 2], seed),
        torch.cat([rows[:30] for rows in pools]),
    )
    other_shots = [torch.stack([rows[place] for rows in by_class]) for place in range(1, most)]
    yield from each("even", data, even, supports + other_shots)
    yield from each("small", data, torch.cat([rows[: (2, 8, 4)[seed % 3]] for rows in pools]), supports)
    yield from each("tail", data, tail, supports)
    for draw, share in enumerate([1 / 3, (0.12, 2 / 3)[seed % 2]]):
        present = some_classes(ways, round(ways * share), 2 * seed + draw + 100)
        yield from each("absent", data, torch.cat([pools[number] for number in present]), supports)
    outliers = torch.cat(foreign.shuffled(seed))
    outliers = outliers[torch.randperm(len(outliers), generator=torch.Generator().manual_seed(seed))[: len(half)]]
    yield from each("foreign", data, half, supports, foreign.take(outliers))
    yield from each("near", data.only(some_classes(ways, max(2, ways // 2), seed)), even, supports)
    few = some_classes(ways, 2 + seed % 2, seed + 200)
    rows = torch.cat([pools[number][: 6 if seed % 3 == 2 and number == few[0] else 50] for number in few])
    yield from each("few", data.only(few), rows, supports)
    for pile, per_class in ((even, (1, 2, 3)[seed % 3]), (tail, (2, 1, 1)[seed % 3])):
        chosen = pile[
            choose(data.take(pile), torch.ones(len(pile), dtype=torch.bool), min(per_class * ways, len(pile) // 3))
        ]
        drawn = pile[torch.randperm(len(pile), generator=torch.Generator().manual_seed(seed))[: len(chosen)]]
        yield from each("chosen", data, pile[~torch.isin(pile, torch.cat([chosen, drawn]))], [chosen, drawn])


def loss_of(episode: Episode, terms: Terms) -> Tensor:
    """A smooth error rate, and a smooth measure of the harm done. Neither depends on the scale of the scores."""

    def right(scores: Tensor) -> Tensor:
        sharp = SHARPNESS * scores / scores.topk(2).values.diff().square().mean().sqrt()
        return episode.mixes @ (-0.7 * F.cross_entropy(sharp, episode.labels, reduction="none")).exp()

    before, after = right(episode.scores), right(episode.pooled(terms))
    harm = F.softplus(before - after - ALLOWED_LOSS, beta=60).sum()
    return IMPORTANCE.get(episode.kind, 1) * (1 - after.mean()) + HARM * harm


def fitted(drawn: list[Episode], start: Terms) -> Terms:
    """Half way from `start` to where the descent ends, since its gradients are noisy."""
    values = torch.stack(list(start.values())).requires_grad_()
    optimiser, chance = torch.optim.Adam([values], betas=(0.9, 0.98)), random.Random(0)
    for step in range(STEPS):
        values.grad = torch.zeros_like(values)
        for episode in chance.choices(drawn, k=BATCH):
            (gradient,) = torch.autograd.grad(loss_of(episode, dict(zip(start, values, strict=True))), values)
            values.grad += gradient / (gradient.norm() / 2).clamp_min(1) / BATCH
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(1, 2 - 2 * step / STEPS)
        optimiser.step()
    return {term: (start[term] + value) / 2 for term, value in zip(start, values.detach(), strict=True)}


def surviving(drawn: list[Episode], start: Terms) -> Terms:
    """The terms whose removal raises the loss on the sets that they were fitted without. Intercepts always stay."""
    names = dict.fromkeys(episode.data for episode in drawn)
    blind = {name: fitted([episode for episode in drawn if episode.data != name], start) for name in names}
    gains = pd.DataFrame(
        (own.data, own.kind, len(own.statistics.support) // own.statistics.support.classes, own.gain(blind[own.data]))
        for own in drawn
    ).set_axis(["data", "pool", "shots", "gain"], axis=1)
    even = gains["pool"] == "even"
    print_table("An even pool's gain on a set left out, by shots", gains[even].pivot_table("gain", "data", "shots"))
    print_table("The same for other pools", gains[~even].pivot_table("gain", "data", "pool"))

    def loss_without(term: tuple[str, str] | None) -> float:
        return sum(float(loss_of(own, {k: v for k, v in blind[own.data].items() if k != term})) for own in drawn)

    whole = loss_without(None)
    worth = pd.Series({term: loss_without(term) - whole for term in start if term[1] != "1"})
    print_table("The loss without each term, in thousandths of the whole", (1000 * worth / whole).to_frame("rise"))
    return {term: value for term, value in start.items() if worth.get(term, 1) > 0}


def write(terms: Terms) -> None:
    rounded = {name: {key: round(float(value), 2) for key, value in own.items()} for name, own in nested(terms).items()}
    lines = (f'  "{name}": {json.dumps(own)}' for name, own in rounded.items())
    CONSTANTS_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def draw_episodes(sets: list[Encoded]) -> list[Episode]:
    return [
        episode
        for place, data in enumerate(sets)
        for seed in range(DRAWS)
        for episode in episodes(data, sets[(place + 1 + seed % (len(sets) - 1)) % len(sets)], seed)
    ]


def main(data: list[Path]) -> None:
    logger.setLevel(logging.WARNING)
    drawn = draw_episodes([Encoded.of(path, Settings(), most_ways=25, tests=False) for path in data])
    start = {(name, covariate): value for name, terms in CONSTANTS.items() for covariate, value in terms.items()}
    write(fitted(drawn, surviving(drawn, start)))


if __name__ == "__main__":
    typer.run(main)
