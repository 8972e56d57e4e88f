"""Several labels a photo, beside logistic regression: python -m benchmarks.multi_label DATA[=TRAITS]... [--tuning]

Each data set's photos are pasted into collages, and drawn shapes make one more set. With --tuning, the queries are
made of training photos that no support collage shows.
"""

import io
import random
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import typer
from PIL import Image, ImageDraw
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score
from torch import Tensor

from benchmarks.encoded import Encoded, print_table
from traitshot.config.settings import Settings
from traitshot.core.features import Features
from traitshot.core.metrics import calibration_error
from traitshot.data.index import index_data
from traitshot.data.reader import DataReader
from traitshot.data.splits import is_training, query_set
from traitshot.data.support import MultiLabelSupport
from traitshot.encoders.extraction import Extractor
from traitshot.methods.fusion.fit import fit_fusion
from traitshot.methods.fusion.trait_terms import in_logits
from traitshot.methods.layers import embedded, standardisers
from traitshot.methods.task import Task
from traitshot.model.multi_label import calibrate_labels
from traitshot.model.pool import Pool
from traitshot.traits.classes import classes_of

SHOTS, SEEDS, MISS_RATE = (2, 4, 16), range(3), 0.1
INVERSE_PENALTY, WORDS_WEIGHT = 100, 0.8  # the baseline's best with --tuning
SIDE, MOST_WAYS, TRAINING, QUERIES = 256, 12, 140, 140
SHAPES = {"circle": 60, "triangle": 3, "square": 4, "hexagon": 6}
COLOURS = ("red", "blue")

Tile = Callable[[str, random.Random], Image.Image]


def collages(tile: Tile, labels: list[str], count: int, seed: str) -> Iterator[tuple[bytes, list[bool]]]:
    """Four cells on a plain ground, of which none to all hold a photo. Some classes are thrice as common as others."""
    draw, weights = random.Random(seed), [1 + place % 3 for place in range(len(labels))]
    for _ in range(count):
        chosen = draw.choices(labels, weights, k=draw.choice([0, 1, 1, 2, 2, 2, 3, 3, 4, 4]))
        image = Image.new("RGB", (SIDE, SIDE), tuple(draw.randrange(150, 256) for _ in "rgb"))
        for label, cell in zip(chosen, draw.sample(range(4), 4), strict=False):
            image.paste(tile(label, draw).resize((SIDE // 2,) * 2), (SIDE // 2 * (cell % 2), SIDE // 2 * (cell // 2)))
        image.save(file := io.BytesIO(), "BMP")
        yield file.getvalue(), [label in chosen for label in labels]


def shape(label: str, draw: random.Random) -> Image.Image:
    colour, kind = label.split()
    image = Image.new("RGB", (SIDE, SIDE), tuple(draw.randrange(190, 256) for _ in "rgb"))
    circle = (draw.randrange(100, 156), draw.randrange(100, 156), draw.randrange(50, 100))
    ImageDraw.Draw(image).regular_polygon(circle, SHAPES[kind], draw.randrange(360), fill=colour)
    return image


def tiles_of(data: Path, tuning: bool) -> tuple[list[str], Tile, Tile]:
    """The labels, and where the support collages and the queries get their photos."""
    images, read = index_data(data).images, DataReader(data)
    queries = query_set(images)
    training = images[is_training(images) & ~images["path"].isin(queries["path"])].sort_values("digest")
    early = training.groupby("label").cumcount() % 3 > 0

    def source(photos: pd.DataFrame) -> Tile:
        paths = photos.groupby("label")["path"].agg(list)
        return lambda label, draw: Image.open(io.BytesIO(read(draw.choice(paths[label])))).convert("RGB")

    labels = sorted(images["label"].unique())
    labels = labels[:: max(1, len(labels) // MOST_WAYS)][:MOST_WAYS]
    return labels, source(training[early]), source(training[~early] if tuning else queries)


def composed(entry: str, tuning: bool) -> Encoded:
    """Its `labels` have a row for each collage, with a column for each class."""
    path, _, file = entry.partition("=")
    settings = Settings(descriptions=Path(file) if file else None)
    shapes = sorted(f"{colour} {kind}" for colour in COLOURS for kind in SHAPES)
    labels, support, queries = tiles_of(Path(path), tuning) if path else (shapes, shape, shape)
    made = [*collages(support, labels, TRAINING, "support"), *collages(queries, labels, QUERIES, f"tuning {tuning}")]
    files = {str(number): content for number, (content, _) in enumerate(made)}
    features = Pool(pd.DataFrame({"path": list(files)}), files.__getitem__).encode(Extractor.of(settings))
    assert features
    members = torch.tensor([own for _, own in made])
    is_query = torch.arange(len(made)) >= TRAINING
    return Encoded(Path(path).name or "shapes", features, members, is_query, classes_of(labels, settings), settings)


def drawn(data: Encoded, shots: int, seed: int) -> Task:
    rows = torch.randperm(TRAINING, generator=torch.Generator().manual_seed(seed))
    task = data.task(rows[MultiLabelSupport({}, data.labels[rows]).ranks() < shots])
    return replace(task, support=MultiLabelSupport(task.support.features, task.support.labels, ways=data.ways))


def logistic_regression(task: Task, queries: Features) -> Tensor:
    """One for each class, on fusion's standardised layers, plus the names' zero-shot logits if there are words."""
    photos = task.support.plain(torch.arange(len(task.support)))
    state = standardisers(photos, task.support.balance) | {"shares": torch.ones(len(photos)) / len(photos)}
    known, asked = embedded(photos, state), embedded(queries, state)
    probe = LogisticRegression(C=INVERSE_PENALTY, class_weight="balanced", max_iter=500)
    scores = torch.tensor(
        np.stack([probe.fit(known, own).decision_function(asked) for own in task.support.members.T], 1)
    )
    if task.texts:
        names = in_logits(task, {feature: own.names - own.names.mean(0) for feature, own in task.texts.items()})
        scores += WORDS_WEIGHT * (names(queries) - names(photos).mean(0))
    return scores.sigmoid()


def figures(data: Encoded, task: Task) -> Iterator[tuple[str, str, float]]:
    queries, truth = data.take(rows := data.is_query.nonzero()[:, 0]), data.labels[rows]
    promised = data.classes["label"][(task.support.counts >= 1 / MISS_RATE + 1).numpy()]
    settings = task.settings.model_copy(update={"miss_at_most": tuple(f"{own}={MISS_RATE}" for own in promised)})
    calibration = calibrate_labels(fit_fusion, replace(task, settings=settings), torch.zeros(len(task.support)).bool())
    fusion = calibration.probabilities(fit_fusion(task).scores(queries))
    for method, chances in {"fusion": fusion, "logistic regression": logistic_regression(task, queries)}.items():
        yield method, "mean average precision", 100 * average_precision_score(truth, chances)
        yield method, "F1", 100 * f1_score(truth, chances > 0.5, average="macro")
        yield method, "calibration error", calibration_error(chances.numpy().ravel(), truth.numpy().ravel())
    if calibration.estimate:
        yield "fusion", "estimate less AUROC", calibration.estimate.accuracy - 100 * roc_auc_score(truth, fusion)
    for number in promised.index:
        missed = ~calibration.chosen(fusion)[truth[:, number], number]
        yield "fusion", f"missed, at most {MISS_RATE:.0%} promised", 100 * float(missed.float().mean())


def main(sets: list[str], tuning: bool = False) -> None:
    rows = []
    for data in (composed(entry, tuning) for entry in [*sets, ""]):
        for shots, seed in product(SHOTS, SEEDS):
            task = drawn(data, shots, seed)
            for words, own in {"with words": task, "without": replace(task, texts={})}.items():
                rows += [(data.name, shots, len(task.support), words, *figure) for figure in figures(data, own)]
    table = pd.DataFrame(rows, columns=["data", "shots", "photos", "words", "method", "figure", "percent"])
    print_table("Photos in all", table.pivot_table("photos", "data", "shots"))
    for name, part in table.groupby("data"):
        print_table(str(name), part.pivot_table("percent", ["figure", "method", "words"], "shots"))
    print_table("Mean", table.pivot_table("percent", ["figure", "method", "words"], "shots"))


if __name__ == "__main__":
    typer.run(main)
