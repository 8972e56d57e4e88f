"""Confidence, the estimate and "none of these" on test photos: python -m benchmarks.confidence DATA..."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import torch
import typer
from sklearn.metrics import roc_auc_score
from torch import Tensor

from benchmarks.encoded import Encoded, accuracy, hardest_pairs, print_table, some_classes
from traitshot.config.settings import Settings
from traitshot.methods.registry import method_named
from traitshot.methods.task import Task
from traitshot.model.calibrating import calibrate
from traitshot.model.calibration import ood_scores
from traitshot.model.held_out import prototypes_of
from traitshot.model.piles import Pile

DRAWS = {"all": {1: 8, 2: 4, 4: 3}, "hardest pair": {1: 40, 2: 20, 4: 10}}
MOST_QUERIES = 1000


def judged(data: Encoded, task: Task, rows: Tensor, pile: Pile | None = None) -> dict[str, float]:
    """A calibrated model's figures on these rows, in percent. Those of no class count as wrong."""
    method, features, known = method_named(task.settings.method), data.take(rows), data.labels[rows] >= 0
    calibration = calibrate(head := method.fit(task), method.fit_fold, task, pile)
    confidence = calibration.probabilities(scores := head.scores(features)).amax(1)
    figures = {"accuracy": accuracy(data, scores, rows), "confidence": 100 * float(confidence.mean())}
    if calibration.estimate:
        figures["estimate"] = calibration.estimate.accuracy
        if calibration.estimate.gain is not None:
            figures["foretold gain"] = calibration.estimate.gain
    if calibration.unknown_below is not None:
        familiarity = calibration.familiarity(ood_scores(scores, features, prototypes_of(head, task.support)))
        refused = 100.0 * (familiarity < calibration.unknown_below)
        figures["known refused"] = float(refused[known].mean())
        if not known.all():
            figures |= {
                "unknown caught": float(refused[~known].mean()),
                "AUROC": 100 * roc_auc_score(known, familiarity),
            }
    return figures


def drawn(data: Encoded, shots: int, seed: int, pool: int = 0) -> Task:
    by_class = data.shuffled(100 + seed)
    unlabelled = data.take(torch.cat([rows[shots:][:pool] for rows in by_class])) if pool else None
    return data.task(torch.cat([rows[:shots] for rows in by_class]), unlabelled)


def sampled(rows: Tensor) -> Tensor:
    return rows[:: -(-len(rows) // MOST_QUERIES)]


def small_models(whole: Encoded, most_ways: int) -> Iterator[dict[str, Any]]:
    pair = whole.only(hardest_pairs(whole, 1)[0])
    for part, draws in DRAWS.items():
        data = whole.only(some_classes(whole.ways, most_ways, 100)) if part == "all" else pair
        for shots, count in draws.items():
            for seed in range(count):
                figures = judged(data, drawn(data, shots, seed), sampled(data.queries))
                yield {"data": whole.name, "classes": part, "shots": shots} | figures


def with_pools_and_strangers(whole: Encoded, most_ways: int, seeds: int) -> Iterator[dict[str, Any]]:
    """A model of half the classes meets the test photos of all, for "none of these"."""
    for seed in range(seeds):
        data = whole.only(some_classes(whole.ways, most_ways, 100 + seed))
        half = data.only(some_classes(data.ways, max(2, data.ways // 2), seed))
        for shots, pool in ((1, 50), (4, 50), (4, 0), (16, 0)):
            if shots + 4 * bool(pool) <= min(map(len, data.shuffled(0))):
                figures = judged(half, drawn(half, shots, seed, pool), sampled(data.queries)) if shots > 1 else {}
                figures.update(judged(data, drawn(data, shots, seed, pool), sampled(data.queries)))
                yield {"data": whole.name, "shots": shots, "pool per class": pool} | figures


def report_small(table: pd.DataFrame) -> None:
    table = table.assign(gap=table["confidence"] - table["accuracy"])
    for column in ("accuracy", "gap"):
        print_table(f"Small models: {column}", table.pivot_table(column, "data", ["classes", "shots"], sort=False))


def main(data: list[Path], method: str = "fusion", most_ways: int = 1000, seeds: int = 3) -> None:
    sets = [Encoded.of(path, Settings(method=method)) for path in data]
    report_small(pd.DataFrame(run for own in sets for run in small_models(own, most_ways)))
    if method_named(method).reads_unlabelled:
        table = pd.DataFrame(run for own in sets for run in with_pools_and_strangers(own, most_ways, seeds))
        print_table("Larger models and pools", table.groupby(["shots", "pool per class", "data"]).mean())


if __name__ == "__main__":
    typer.run(main)
