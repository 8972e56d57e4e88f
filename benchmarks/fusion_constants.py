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

from traitshot.config.settings import Settings
from traitshot.core.features import Features, plain_view
from traitshot.data.index import index_data
from traitshot.data.reader import DataReader
from traitshot.data.splits import query_set, support_set
from traitshot.data.support import Support
from traitshot.methods.fusion.fit import standardisers
from traitshot.methods.fusion.head import directions_of, kernel
from traitshot.methods.fusion.hyperparameters import CONSTANTS, CONSTANTS_FILE, Constants, default_hyperparameters
from traitshot.methods.fusion.method import Fusion
from traitshot.methods.fusion.ridge import factorise, targets, unseen_bias
from traitshot.methods.fusion.text_prior import text_prior
from traitshot.methods.needs import needed_by
from traitshot.methods.task import Task
from traitshot.model.fitting import encode_support, task_of
from traitshot.traits.classes import classes_of
from traitshot.traits.preparing import prepare_traits
from traitshot.traits.sources.ablation import descriptions_for
from traitshot.traits.summary import Traits

WAYS, SHOTS = (2, 4, 10, 20), (1, 1, 1, 2, 4, 4, 8, 16)
DRAWS_PER_SUBSET, QUERIES_PER_EPISODE = 16, 120
UNEVEN, WITHOUT_PHOTOS = 0.2, 0.12  # shares of the episodes
STEPS, EPISODES_PER_STEP, LEARNING_RATE = 250, 6, 0.06
PULL = 0.002  # towards the start, which holds the constants that the data says little of
REPORTED_SHOTS, REPORTED_SEEDS, MOST_QUERIES = (1, 4, 8, 16), (1, 2, 3), 2500

# The start knows no data set, so a set that is left out has no say. Other encoders' constants stay as they are.
START = {"sharpness": -1, "photos": 2.5, "unseen": -1, "overlap": -1}
KEPT = {"stage2", "stage3", "stage4", "image_only"}
NEUTRAL = {name: own if name in KEPT else torch.tensor([START.get(name, 0), 0, 0.0]) for name, own in CONSTANTS.items()}


class DataSet(NamedTuple):
    """`photos` is the table of the training photos, whose features are `train`."""

    traits: Traits
    photos: pd.DataFrame
    train: Support
    queries: Support


class Episode(NamedTuple):
    """All that the constants do not change. Rows are the support photos and then the queries."""

    task: Task
    cosines: Tensor
    logits: Tensor
    labels: Tensor


def load(data: Path, settings: Settings) -> DataSet:
    images, read, needs = index_data(data).images, DataReader(data), needed_by(settings, "fusion")
    photos, queries = support_set(images, "all", 0), query_set(images)
    queries = queries if len(queries) <= MOST_QUERIES else queries.sort_values("digest").head(2000)
    classes = classes_of(photos["label"], settings)
    traits = prepare_traits(classes, descriptions_for(classes, settings), settings)
    return DataSet(traits, photos, *(encode_support(own, read, classes, needs) for own in (photos, queries)))


def draw_episodes(data: DataSet, settings: Settings, draw: random.Random) -> Iterator[Episode]:
    """Some of the classes at a time, read by the backbone alone and by every encoder."""
    for ways in WAYS:
        chosen = sorted(draw.sample(range(data.train.classes), min(ways, data.train.classes)))
        classes, descriptions = data.traits.classes.iloc[chosen].reset_index(drop=True), data.traits.descriptions
        traits = prepare_traits(classes, descriptions[descriptions["label"].isin(["", *classes["label"]])], settings)
        words = task_of(data.train, traits, settings)
        for _ in range(DRAWS_PER_SUBSET):
            support, queries = _split(data.train, chosen, draw)
            task, features = replace(words, support=support), plain_view(queries.features)
            yield from (_episode(own, features, queries.labels) for own in (task, task.without("extra")))


def loss_of(episode: Episode, constants: Constants) -> Tensor:
    """The queries' cross-entropy under the default hyperparameters."""
    support, hyper = episode.task.support, default_hyperparameters(episode.task, constants)
    gram, similarity = kernel(episode.cosines @ hyper.layers.softmax(0), hyper.sharpness.exp()).tensor_split(
        [len(support)]
    )
    known, asked = episode.logits.tensor_split([len(support)])
    coefficients = torch.cholesky_solve(targets(known, support, hyper), factorise(gram.clone(), support, hyper))
    scores = hyper.text.exp() * asked + similarity @ coefficients + unseen_bias(support, hyper)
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


def accuracies(data: DataSet, constants: Constants, settings: Settings) -> Iterator[dict[str, float]]:
    """A row a run, on the shots that the pipeline draws."""
    photos, queries = data.photos.assign(split="train", row=range(len(data.photos))), plain_view(data.queries.features)
    photos = pd.concat([photos, photos.head(1).assign(split="test")])  # so that no more queries are held out
    words = task_of(data.train, data.traits, settings)
    for shots in (count for count in REPORTED_SHOTS if count <= data.train.counts.min()):
        for seed in REPORTED_SEEDS:
            rows = torch.tensor(support_set(photos, shots, seed)["row"].to_numpy())
            head = Fusion(constants).fit(replace(words, support=data.train.subset(rows)))
            right = head.scores(queries).argmax(1) == data.queries.labels
            shares = {"accuracy": right, "passed on": head.needs_extras(queries)}
            yield {"shots": shots} | {name: 100 * float(own.float().mean()) for name, own in shares.items()}


def main(data: list[Path], write: bool = False) -> None:
    settings, draw = Settings(), random.Random(0)
    sets = {path.name: load(path, settings) for path in data}
    episodes = {name: list(draw_episodes(own, settings, draw)) for name, own in sets.items()}
    rows = []
    for name, own in sets.items():
        others = [episode for other in sets if other != name for episode in episodes[other]]
        rows += [row | {"data": name} for row in accuracies(own, fit_constants(others, NEUTRAL), settings)]
    print(pd.DataFrame(rows).groupby(["data", "shots"], sort=False).mean().unstack().round(1).to_string())
    if write:
        fitted = fit_constants([episode for own in episodes.values() for episode in own], NEUTRAL)
        lines = (f' "{name}": {json.dumps(own.double().round(decimals=2).tolist())}' for name, own in fitted.items())
        CONSTANTS_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def _split(train: Support, classes: list[int], draw: random.Random) -> tuple[Support, Support]:
    shots, kind = draw.choice(SHOTS), draw.random()
    support, queries = [], []
    for place, number in enumerate(classes):
        rows = (train.labels == number).nonzero()[:, 0].tolist()
        draw.shuffle(rows)
        count = max(1, round(shots * 2 ** draw.uniform(-2, 1))) if kind < UNEVEN else shots
        count = 0 if kind > 1 - WITHOUT_PHOTOS and place % 4 == 2 else min(count, len(rows) - 2)
        support += rows[:count]
        queries += rows[count:][: QUERIES_PER_EPISODE // len(classes)]
    first, second = (train.subset(torch.tensor(rows)) for rows in (support, queries))
    numbers = torch.tensor(classes)

    def renumbered(part: Support) -> Support:
        return Support(part.features, torch.searchsorted(numbers, part.labels), ways=len(classes))

    return renumbered(first), renumbered(second)


def _episode(task: Task, queries: Features, labels: Tensor) -> Episode:
    support, (words, logits) = task.support, text_prior(task)
    both = {name: torch.cat([views[:, 0], queries[name]]) for name, views in support.features.items()}
    cosines = [layer @ layer[: len(support)].T for layer in directions_of(both, standardisers(support))]
    return Episode(task, torch.stack(cosines, -1), torch.cat([logits, words.scores(queries)]), labels)


if __name__ == "__main__":
    typer.run(main)
