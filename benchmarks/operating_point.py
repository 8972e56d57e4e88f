"""The true miss rate under a promised one, over many draws: python -m benchmarks.operating_point DATA...

Each model has two or three classes, and the fewest photos that the promise allows. It reads training photos only.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch
import typer

from benchmarks.encoded import Encoded, print_table, some_classes
from traitshot.config.settings import Settings
from traitshot.methods.registry import method_named
from traitshot.model.calibrating import calibrate

SHOTS = {10: 9, 5: 19}  # by the promised rate in percent


def runs(whole: Encoded, draws: int) -> Iterator[dict[str, Any]]:
    large = [number for number, rows in enumerate(whole.shuffled(0)) if len(rows) >= 2 * max(SHOTS.values())]
    fit = method_named("fusion").fit
    for seed in range(draws):
        data = whole.only([large[place] for place in some_classes(len(large), 2 + seed % 2, seed)])
        by_class, number = data.shuffled(seed), seed // 2 % 2
        for rate, shots in SHOTS.items():
            promise = Settings(miss_at_most=(f"{data.classes['label'][number]}={rate}%",))
            task = replace(data.task(torch.cat([rows[:shots] for rows in by_class])), settings=promise)
            calibration, others = calibrate(head := fit(task), fit, task), torch.cat([r[shots:] for r in by_class])
            probabilities, own = (
                calibration.probabilities(head.scores(data.take(others))),
                data.labels[others] == number,
            )
            flagged = 100.0 * (calibration.ranked(probabilities)[0][:, 0] == number)
            yield {
                "promised": rate,
                "data": whole.name,
                "missed": 100 - float(flagged[own].mean()),
                "missed without": 100 * float((probabilities.argmax(1) != number)[own].float().mean()),
                "false alarms": float(flagged[~own].mean()),
                "as printed": calibration.operating_points[0].false_alarms,
            }


def main(data: list[Path], draws: int = 40) -> None:
    sets = (Encoded.of(path, Settings(), most_ways=25, tests=False) for path in data)
    table = pd.DataFrame(run for own in sets for run in runs(own, draws))
    print_table("Means over the draws, in percent", table.groupby(["promised", "data"]).mean())


if __name__ == "__main__":
    typer.run(main)
