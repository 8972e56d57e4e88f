"""BCT-CLIP's ablations: python -m benchmarks.bct DATA [--only PART]... [--seeds 1,2,3] [--held-out]"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer

from benchmarks.encoded import MOST_QUERIES, SAMPLED_QUERIES, print_table
from traitshot.config.reading import make_settings
from traitshot.config.settings import Settings
from traitshot.data.index import index_data
from traitshot.data.reader import DataReader
from traitshot.data.splits import is_training, labels_in_use, query_set, support_set
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.shards import rebatched
from traitshot.methods.bct.ablation import bct_ablation
from traitshot.methods.bct.method import fit_bct
from traitshot.methods.needs import needed_by
from traitshot.model.fitting import encode_support, task_of
from traitshot.traits.classes import classes_of
from traitshot.traits.preparing import prepare_traits
from traitshot.traits.sources.ablation import descriptions_for

AS_IN_THE_PAPER = {"backbone": "RN50", "extra_encoders": [], "crop": "centre", "shots": 16}
SMALL = {"backbone": "ViT-B-32", "views": 1, "precision": "bf16"}
PARTS: dict[str, list[dict[str, Any]]] = {
    "defaults": [{}],
    "shots": [{"shots": shots} for shots in (1, 2, 4, 8)],
    "paper": [{"bct.mpg.focus": 0}, {"bct.mpg.focus": 0, "traits.selection": "paper"}],
    "tokens": [{"traits.top_m": 1}, {"traits.top_m": 5}],
    "clustering": [{"traits.clusters": "none"}],
    "negatives": [{"bct.mpg.hard_share": [0, 0]}],
    "backbones": [{"backbone": name} for name in ("ViT-B-32", "ViT-B-16", "RN101")],
    "batches": [
        SMALL,
        SMALL | {"bct.mpg.batch_size": 32},
        SMALL | {"bct.mpg.batch_size": 160},
        SMALL | {"bct.mpg.batch_size": 160, "bct.mpg.learning_rate": 0.005},
        SMALL | {"bct.mpg.epochs": 3},
    ],
    "epochs": [{"bct.cache.epochs": 4}],
    "views": [{"views": views} for views in (4, 2, 1)],
}


def runs(data: Path, images: pd.DataFrame, settings: Settings, seeds: list[int], held_out: bool) -> Iterator[dict]:
    """A row of metrics for each seed."""
    read, classes = DataReader(data), classes_of(labels_in_use(images), settings)
    traits = prepare_traits(classes, descriptions_for(classes, settings), settings)
    for seed in seeds:
        photos, queries = support_set(images, settings.shots, seed), query_set(images)
        if held_out:
            queries = images[is_training(images) & ~images["path"].isin([*photos["path"], *queries["path"]])]
        if len(queries) > MOST_QUERIES:
            queries = queries.sort_values("digest").head(SAMPLED_QUERIES)
        support = encode_support(photos, read, classes, needed_by(settings, "bct"))
        cache = fit_bct(task_of(support, traits, settings.model_copy(update={"seed": seed})))
        features = rebatched(
            Extractor.of(settings, needed_by(settings, "bct").inputs).features(queries["path"].tolist(), read)
        )
        actual = pd.Index(classes["label"]).get_indexer(pd.Index(queries["label"]))
        metrics, _ = bct_ablation(cache.untrained, cache.trained, features, actual)
        yield metrics | {"untrained": metrics["untrained"]["accuracy"]}


def main(
    data: Path,
    only: Annotated[list[str] | None, typer.Option(help=", ".join(PARTS))] = None,
    seeds: str = "1,2,3",
    held_out: Annotated[bool, typer.Option(help="Judge on the training photos outside the support set.")] = False,
    descriptions: Annotated[Path | None, typer.Option(help="The traits, for data that has none built in.")] = None,
) -> None:
    """Print a Markdown table for each part, with a row for each change from RN50 at 16 shots."""
    if unknown := set(only or []) - PARTS.keys():
        raise typer.BadParameter(f"There is no part {unknown.pop()!r}.")
    images, numbers = index_data(data).images, [int(seed) for seed in seeds.split(",")]
    for part in only or PARTS:
        rows = {}
        for change in PARTS[part]:
            settings = make_settings(AS_IN_THE_PAPER, {"descriptions": descriptions}, change)
            table = pd.DataFrame(runs(data, images, settings, numbers, held_out))
            name = " ".join(f"{key}={value}" for key, value in change.items()) or "none"
            rows[name] = {"spread": table["accuracy"].std(ddof=0), **table.drop(columns=["alpha", "beta"]).mean()}
        print_table(part, pd.DataFrame(rows).T.rename_axis("change"))


if __name__ == "__main__":
    typer.run(main)
