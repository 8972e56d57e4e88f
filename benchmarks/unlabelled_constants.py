"""Fit the constants of learning from a pool: python -m benchmarks.unlabelled_constants DATA DATA...

It reads training photos only. Pools of every kind are drawn from them, and the constants follow the gradient of
the error on other training photos, with a penalty wherever a pool does harm.
"""

import json
import math
import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import torch
import typer
from torch import Tensor
from torch.nn import functional as F

from benchmarks.encoded import Encoded, long_tail, mix, some_classes
from traitshot.config.settings import Settings
from traitshot.core.features import Features, joined
from traitshot.labelling.suggestions import choose
from traitshot.methods.fusion.fit import fit_fusion
from traitshot.methods.unlabelled.fit import learn, space_of
from traitshot.methods.unlabelled.survey import CONSTANTS, CONSTANTS_FILE, Constants, Survey

DRAWS = 6
MOST_WAYS = (48, 24, 24, 12, 36, 12)
IMPORTANCE = {"even": 12.0, "absent": 0.7, "few": 0.5}  # any other kind of pool has 1
ALLOWED_LOSS = torch.tensor([0.02, 0.0])  # on an even mix, and on one like the pool's
HARM = 6.0
SHARPNESS = 12.0
STEPS, BATCH, LEARNING_RATE, DECAY = 400, 8, 0.04, 0.002


class Episode(NamedTuple):
    """The head's `scores` for other photos, their `points` and `labels`, and `mixes`: two weightings of them."""

    data: str
    kind: str
    survey: Survey
    scores: Tensor
    points: Tensor
    labels: Tensor
    mixes: Tensor

    def pooled(self, constants: Constants) -> Tensor:
        lesson = learn(self.survey, constants)
        return self.scores + self.points @ lesson.weight.T + lesson.bias


def episodes(whole: Encoded, foreign: Encoded, seed: int) -> Iterator[Episode]:
    data = whole.only(some_classes(whole.ways, MOST_WAYS[seed], seed))
    by_class, ways = data.shuffled(seed), data.ways
    most = 12 if seed % 2 and min(map(len, by_class)) > 30 else 4
    cuts = [most + min(50, int(0.72 * (len(rows) - most))) for rows in by_class]
    pools = [rows[most:cut] for rows, cut in zip(by_class, cuts, strict=True)]
    others = torch.cat([rows[cut : cut + 30] for rows, cut in zip(by_class, cuts, strict=True)])
    supports = [
        torch.cat([rows[:shots] for rows in by_class]) for shots in sorted({0, 1, 2 + 2 * (seed % 3 > 0), most})
    ]
    heads = {}

    def each(
        kind: str, own: Encoded, rows: Tensor, draws: list[Tensor], strangers: Features | None = None
    ) -> Iterator[Episode]:
        pool = joined([own.take(rows), strangers]) if strangers else own.take(rows)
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
                whole.name, kind, Survey.of(head, own.task(support, pool), space), scores, points, labels, mixes
            )

    even, tail, half = (
        torch.cat(pools),
        long_tail(pools, (0.1, 0.02)[seed % 2], seed),
        torch.cat([rows[:30] for rows in pools]),
    )
    yield from each("even", data, even, supports)
    yield from each("small", data, torch.cat([rows[: (2, 8, 4)[seed % 3]] for rows in pools]), supports)
    yield from each("tail", data, tail, supports)
    for draw, share in enumerate([1 / 3, (0.12, 1 / 3, 2 / 3)[seed % 3]]):
        present = some_classes(ways, round(ways * share), 2 * seed + draw + 100)
        yield from each("absent", data, torch.cat([pools[number] for number in present]), supports)
    strangers = torch.cat(foreign.shuffled(seed))
    strangers = strangers[torch.randperm(len(strangers), generator=torch.Generator().manual_seed(seed))[: len(half)]]
    yield from each("foreign", data, half, supports, foreign.take(strangers))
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


def loss_of(episode: Episode, constants: Constants) -> Tensor:
    """A smooth error rate, and a smooth measure of the harm done. Neither depends on the scale of the scores."""

    def right(scores: Tensor) -> Tensor:
        sharp = SHARPNESS * scores / scores.topk(2).values.diff().square().mean().sqrt()
        return episode.mixes @ (-0.7 * F.cross_entropy(sharp, episode.labels, reduction="none")).exp()

    before, after = right(episode.scores), right(episode.pooled(constants))
    harm = F.softplus(before - after - ALLOWED_LOSS, beta=60).sum()
    return IMPORTANCE.get(episode.kind, 1) * (1 - after.mean()) + HARM * harm


def fitted(drawn: list[Episode], start: Constants, steps: int = STEPS) -> Constants:
    values = torch.stack(list(start.values())).requires_grad_()
    optimiser, chance = torch.optim.Adam([values], betas=(0.9, 0.98)), random.Random(0)
    importance = [math.sqrt(1 + IMPORTANCE.get(episode.kind, 1)) for episode in drawn]
    for step in range(steps):
        values.grad = DECAY * F.pad(values.detach()[:, 2:], (2, 0))
        for place in chance.choices(range(len(drawn)), importance, k=BATCH):
            loss = loss_of(drawn[place], dict(zip(start, values, strict=True))) / importance[place]
            (gradient,) = torch.autograd.grad(loss, values)
            values.grad += gradient / (gradient.norm() / 2).clamp_min(1) / BATCH
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(1, 2 - 2 * step / steps)
        optimiser.step()
    return dict(zip(start, values.detach(), strict=True))


def write(constants: Constants) -> None:
    lines = (
        f'  "{name}": {json.dumps([round(value, 2) + 0 for value in own.tolist()])}' for name, own in constants.items()
    )
    CONSTANTS_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def draw_episodes(sets: list[Encoded]) -> list[Episode]:
    return [
        episode
        for place, data in enumerate(sets)
        for seed in range(DRAWS)
        for episode in episodes(data, sets[(place + 1 + seed % (len(sets) - 1)) % len(sets)], seed)
    ]


def main(data: list[Path]) -> None:
    write(fitted(draw_episodes([Encoded.of(path, Settings()) for path in data]), CONSTANTS))


if __name__ == "__main__":
    typer.run(main)
