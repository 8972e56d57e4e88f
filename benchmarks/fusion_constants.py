"""Fit fusion's constants on training photos: python -m benchmarks.fusion_constants DATA... [--write]

Each data set is then reported on its queries with constants that were fitted on the other sets alone.
"""

import json
import random
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import torch
import typer
from torch import Tensor
from torch.nn import functional as F

from benchmarks.encoded import Encoded
from traitshot.config.settings import Settings
from traitshot.core.features import Features
from traitshot.data.index import index_data
from traitshot.data.splits import is_training, query_set, support_set
from traitshot.encoders.inputs import VECTORS
from traitshot.methods.fusion.head import kernel
from traitshot.methods.fusion.hyperparameters import CONSTANTS, CONSTANTS_FILE, Constants, default_hyperparameters
from traitshot.methods.fusion.method import Fusion
from traitshot.methods.fusion.ridge import bias, factorise, targets
from traitshot.methods.fusion.text_prior import text_prior
from traitshot.methods.layers import directions_of, standardisers
from traitshot.methods.task import Task

WAYS, SHOTS = (2, 4, 10, 20, 8), (1, 1, 1, 2, 4, 4, 8, 16)
DRAWS_PER_SUBSET, QUERIES_PER_EPISODE = 24, 120
UNEVEN, WITHOUT_PHOTOS = 0.2, 0.12  # shares of the episodes
STEPS, EPISODES_PER_STEP, LEARNING_RATE = 600, 8, 0.06
PULL = 0.002  # towards the start, which holds the constants that the data says little of
REPORTED_SHOTS, REPORTED_SEEDS = (1, 4, 8, 16), (1, 2, 3)

# The start knows no data set, so a set that is left out has no say. Other encoders' constants stay as they are.
START = {"sharpness": -1, "photos": 2.5, "unseen": -1, "overlap": -1}
KEPT = {"stage2", "stage3", "stage4", "image_only"}
NEUTRAL = {name: own if name in KEPT else torch.tensor([START.get(name, 0), 0, 0.0]) for name, own in CONSTANTS.items()}


class Episode(NamedTuple):
    """All that the constants do not change. Rows are the support photos and then the queries."""

    task: Task
    cosines: Tensor
    logits: Tensor
    labels: Tensor


def draw_episodes(data: Encoded, traits: Path | None, draw: random.Random) -> Iterator[Episode]:
    """Some of the classes at a time, read by the backbone alone and by every encoder.

    Every other subset is described by the file of `traits`, if there is one, and the last has codes for names.
    """
    for number, ways in enumerate(WAYS):
        subset = data.only(draw.sample(range(data.ways), min(ways, data.ways)))
        if traits and number % 2:
            subset = replace(subset, settings=data.settings.model_copy(update={"descriptions": traits}))
        if number == len(WAYS) - 1:
            subset = replace(subset, classes=subset.classes.assign(name=[f"class {n}" for n in range(subset.ways)]))
        for _ in range(DRAWS_PER_SUBSET):
            support, queries = _split(subset.shuffled(draw.randrange(2**32)), draw)
            task, features = subset.task(support), subset.take(queries)
            yield from (_episode(own, features, subset.labels[queries]) for own in (task, task.only(VECTORS)))


def loss_of(episode: Episode, constants: Constants) -> Tensor:
    """The queries' cross-entropy under the default hyperparameters."""
    support, hyper = episode.task.support, default_hyperparameters(episode.task, constants)
    gram, similarity = kernel(episode.cosines @ hyper.layers.softmax(0), hyper.sharpness.exp()).tensor_split(
        [len(support)]
    )
    known, asked = episode.logits.tensor_split([len(support)])
    coefficients = torch.cholesky_solve(targets(known, support, hyper), factorise(gram.clone(), support, hyper))
    scores = hyper.text.exp() * asked + similarity @ coefficients + bias(known, support, hyper)
    return F.cross_entropy(scores, episode.labels)


def fit_constants(episodes: list[Episode], start: Constants) -> Constants:
    constants, draw = {name: value.clone().requires_grad_() for name, value in start.items()}, random.Random(0)
    optimiser = torch.optim.Adam(constants.values(), LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, STEPS)
    for _ in range(STEPS):
        loss = torch.stack([loss_of(own, constants) for own in draw.sample(episodes, EPISODES_PER_STEP)]).mean()
        penalty = sum((value - start[name]).square().sum() for name, value in constants.items())
        optimiser.zero_grad()
        (loss + PULL * penalty).backward()
        optimiser.step()
        schedule.step()
    return {name: value.detach() for name, value in constants.items()}


def accuracies(data: Encoded, path: Path, constants: Constants) -> Iterator[dict[str, float]]:
    """A row per run, on the shots that the pipeline draws."""
    images, queries = index_data(path).images, data.take(data.queries)
    training = pd.Index(images["path"][is_training(images) & ~images["path"].isin(query_set(images)["path"])])
    for shots in (count for count in REPORTED_SHOTS if count <= min(map(len, data.shuffled(0)))):
        for seed in REPORTED_SEEDS:
            rows = torch.tensor(training.get_indexer(pd.Index(support_set(images, shots, seed)["path"])))
            head = Fusion(constants).fit(data.task(rows))
            right = head.scores(queries).argmax(1) == data.labels[data.queries]
            shares = {"accuracy": right, "passed on": head.needs_extras(queries)}
            yield {"shots": shots} | {name: 100 * float(own.float().mean()) for name, own in shares.items()}


def main(data: list[Path], traits: Path | None = None, write: bool = False) -> None:
    """`traits` is a folder with a descriptions file for some of the data sets, as NAME.json."""
    draw, files = random.Random(0), {file.stem: file for file in traits.glob("*.json")} if traits else {}
    sets = {path: Encoded.of(path, Settings()) for path in data}
    episodes = {path: list(draw_episodes(own, files.get(path.name), draw)) for path, own in sets.items()}
    if write:
        fitted = fit_constants([episode for own in episodes.values() for episode in own], NEUTRAL)
        lines = (f' "{name}": {json.dumps(own.double().round(decimals=2).tolist())}' for name, own in fitted.items())
        CONSTANTS_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    rows = []
    for path, own in sets.items():
        constants = fit_constants([episode for other in sets if other != path for episode in episodes[other]], NEUTRAL)
        rows += [row | {"data": path.name} for row in accuracies(own, path, constants)]
    print(pd.DataFrame(rows).groupby(["data", "shots"], sort=False).mean().unstack().round(1).to_string())


def _split(by_class: list[Tensor], draw: random.Random) -> tuple[Tensor, Tensor]:
    """The rows of a support set and of its queries."""
    shots, kind = draw.choice(SHOTS), draw.random()
    support, queries = [], []
    for place, rows in enumerate(by_class):
        count = max(1, round(shots * 2 ** draw.uniform(-2, 1))) if kind < UNEVEN else shots
        count = 0 if kind > 1 - WITHOUT_PHOTOS and place % 4 == 2 else min(count, len(rows) - 2)
        support.append(rows[:count])
        queries.append(rows[count:][: QUERIES_PER_EPISODE // len(by_class)])
    return torch.cat(support), torch.cat(queries)


def _episode(task: Task, queries: Features, labels: Tensor) -> Episode:
    support, (words, logits) = task.support, text_prior(task)
    both = {name: torch.cat([views[:, 0], queries[name]]) for name, views in support.features.items()}
    state = standardisers(support.plain(torch.arange(len(support))), support.balance)
    cosines = [layer @ layer[: len(support)].T for layer in directions_of(both, state)]
    return Episode(task, torch.stack(cosines, -1), torch.cat([logits, words.scores(queries)]), labels)


if __name__ == "__main__":
    typer.run(main)
