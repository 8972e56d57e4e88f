"""What pools of every kind do to fusion's accuracy on test photos: python -m benchmarks.unlabelled DATA DATA...

Pools and support sets come from the training photos. A data set's outliers come from the other data sets.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch
import typer

from benchmarks.encoded import Encoded, accuracy, long_tail, mix, print_table, some_classes
from traitshot.config.settings import Settings
from traitshot.core.features import joined
from traitshot.methods.cascade import CascadeHead
from traitshot.methods.registry import method_named
from traitshot.methods.unlabelled.distilling import POOLED_MARGIN, distilled
from traitshot.methods.unlabelled.fit import learn_from_pool

SHOTS = (0, 1, 4)
PER_CLASS = 50


def runs(data: Encoded, foreign: Encoded, seed: int) -> Iterator[dict[str, Any]]:
    by_class = data.shuffled(seed)
    pools = [rows[max(SHOTS) :][:PER_CLASS] for rows in by_class]
    even, half = torch.cat(pools), torch.cat([rows[: len(rows) // 2] for rows in pools])
    present = torch.cat([pools[number] for number in some_classes(data.ways, round(data.ways / 3), seed)])
    outliers = torch.cat(foreign.shuffled(seed))
    outliers = outliers[torch.randperm(len(outliers), generator=torch.Generator().manual_seed(seed))[: len(half)]]
    half = half[torch.randperm(len(half), generator=torch.Generator().manual_seed(seed))[: len(outliers)]]
    known = {"even": even, "long tail": long_tail(pools, 0.1, seed), "absent": present, "foreign outliers": half}
    some = data.only(some_classes(data.ways, data.ways // 2, seed))
    for own, kinds in ((data, known), (some, {"similar outliers": even})):
        queries, labels, plain = own.take(own.queries), own.labels[own.queries], {}
        for shots in SHOTS:
            support = torch.cat([rows[:shots] for rows in own.shuffled(seed)])
            head = method_named("fusion").fit(own.task(support))
            assert isinstance(head, CascadeHead)
            plain[shots] = support, head, head.scores(queries)
        for kind, rows in kinds.items():
            pool = joined([own.take(rows), foreign.take(outliers)]) if rows is half else own.take(rows)
            unlabelled, sizes = own.task(rows[:0], pool), (own.labels[rows] + 1).bincount(minlength=own.ways + 1)[1:]
            for shots, (support, head, before) in plain.items():
                task = replace(unlabelled, support=own.task(support).support)
                full = learn_from_pool(head.full, task)
                pooled = CascadeHead.of(distilled(head.first, full, task), full, POOLED_MARGIN)
                after = pooled.scores(queries)
                gained = 100 * ((after.argmax(1) == labels).float() - (before.argmax(1) == labels).float())
                yield {"data": data.name, "pool": kind, "shots": shots, "photos": len(pool["embedding"])} | {
                    "without": accuracy(own, before, own.queries),
                    "with": accuracy(own, after, own.queries),
                    "like the pool": float(mix(labels, sizes) @ gained),
                    "even mix": float(mix(labels, torch.ones(own.ways)) @ gained),
                }


def report(table: pd.DataFrame) -> None:
    even = table[table["pool"] == "even"].pivot_table(["without", "with"], "data", "shots", sort=False)
    even.loc["mean"] = even.mean()
    columns = {f"{n}-shot{own}": even[name, n] for n in SHOTS for name, own in (("without", ""), ("with", ", pool"))}
    print_table("Accuracy without an even pool and with it", pd.DataFrame(columns))
    others = table[table["pool"] != "even"].assign(gain=(table["like the pool"] + table["even mix"]) / 2)
    for shots in SHOTS:
        gains = others[others["shots"] == shots].pivot_table("gain", "data", "pool", sort=False)
        print_table(f"Other pools' gain in points at {shots} shots", gains)


def measure(sets: list[Encoded], seeds: int) -> pd.DataFrame:
    return pd.DataFrame(
        run
        for place, data in enumerate(sets)
        for seed in range(seeds)
        for run in runs(data, sets[(place + 1 + seed % (len(sets) - 1)) % len(sets)], 100 + seed)
    )


def main(data: list[Path], seeds: int = 5, most_ways: int = 1000) -> None:
    report(measure([Encoded.of(path, Settings(), most_ways) for path in data], seeds))


if __name__ == "__main__":
    typer.run(main)
