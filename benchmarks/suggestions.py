"""Suggested labels against random ones, and the estimate after them: python -m benchmarks.suggestions DATA...

The pile is drawn from the training photos, and accuracy is on the test photos of all its classes.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import torch
import typer

from benchmarks.confidence import judged
from benchmarks.encoded import Encoded, accuracy, print_table
from benchmarks.rounds import as_labelled, suggested_rounds
from traitshot.config.settings import Settings
from traitshot.methods.registry import method_named
from traitshot.model.piles import SAMPLE, Pile

BUDGETS = (1, 2, 4, 8)
PILE_SHARE = 0.8


def runs(data: Encoded, seed: int, named: bool) -> Iterator[dict[str, Any]]:
    pile = torch.cat([rows[: round(PILE_SHARE * len(rows))] for rows in data.shuffled(seed)])
    pile, queries = pile[torch.randperm(len(pile), generator=torch.Generator().manual_seed(seed))], data.queries
    random, budgets = {}, [per_class for per_class in BUDGETS if per_class * data.ways < len(pile)]
    for per_class in (*budgets, 2 * budgets[-1]):
        own = as_labelled(data, rows := pile[: per_class * data.ways], named)
        random[per_class] = accuracy(
            own, method_named("fusion").fit(own.task(rows)).scores(data.take(queries)), queries
        )
    for per_class, (own, rows) in suggested_rounds(data, pile, budgets, named).items():
        sample = pile[:SAMPLE][~torch.isin(pile[:SAMPLE], rows)]
        figures = judged(own, own.task(rows), queries, Pile(data.take(sample), 1))
        yield {"data": data.name, "N": per_class, "N random": random[per_class], "2N random": random[2 * per_class]} | {
            "N suggested": figures.pop("accuracy"),
            **figures,
        }


def measure(sets: list[Encoded], seeds: int, named: bool) -> pd.DataFrame:
    return pd.DataFrame(run for data in sets for seed in range(100, 100 + seeds) for run in runs(data, seed, named))


def report(table: pd.DataFrame) -> None:
    gain = (table["N suggested"].shift(-1) - table["N suggested"]).where(table["N"].diff(-1) < 0)
    table = table.assign(**{"true gain": gain})
    shown = ["N random", "N suggested", "2N random", "estimate", "foretold gain", "true gain"]
    print_table("For N labels per class", table.groupby("N")[shown].mean())
    print_table("By data set", table.groupby(["data", "N"], sort=False)[shown].mean())


def main(data: list[Path], seeds: int = 5, most_ways: int = 1000, named: bool = False) -> None:
    """With --named, the model knows every class's name from the start."""
    report(measure([Encoded.of(path, Settings(), most_ways) for path in data], seeds, named))


if __name__ == "__main__":
    typer.run(main)
