"""Fusion beside two baselines, on test photos: python -m benchmarks.accuracy DATA... [--draws N] [--queries N]

These are `traitshot benchmark`'s runs, but that a large test split is cut to the photos with the lowest file hashes.
"""

from pathlib import Path

import pandas as pd
import typer

from benchmarks.encoded import MOST_QUERIES, SAMPLED_QUERIES, print_table
from traitshot.config.reading import make_settings
from traitshot.data.index import index_data
from traitshot.data.splits import query_set, support_set
from traitshot.evaluation.benchmark import Trial, run_grid

SHOTS = (1, 4, 16)
METHODS = ["fusion", "linear_probe", "zero_shot"]


def trial_of(data: Path, draws: int, most: int | None) -> Trial:
    images = index_data(data).images
    queries = query_set(images).sort_values("digest")["path"]
    if most or len(queries) > MOST_QUERIES:
        images = images[~images["path"].isin(queries[most or SAMPLED_QUERIES :])]
    fewest = support_set(images, "all", 0)["label"].value_counts().min()
    sweep = {"shots": [shots for shots in SHOTS if shots <= fewest], "seeds": list(range(1, draws + 1))}
    return Trial(data, images, make_settings({"methods": METHODS, "baselines": [], "views": 1, "sweep": sweep}))


def main(data: list[Path], draws: int = 3, queries: int | None = None) -> None:
    runs = pd.DataFrame(run_grid([trial_of(path, draws, queries) for path in data]))
    runs["data"] = runs["data"].str.removesuffix(".csv")
    means = runs.pivot_table("accuracy", "data", ["method", "shots"], sort=False)
    columns = {f"fusion, {shots}-shot": means["fusion", shots] for shots in SHOTS}
    columns |= {f"linear probe, {shots}-shot": means["linear_probe", shots] for shots in SHOTS}
    print_table("Accuracy in percent", pd.DataFrame(columns | {"names alone": means["zero_shot", 1]}))


if __name__ == "__main__":
    typer.run(main)
