"""Whole processes from an empty store: DVC, `fit` with `evaluate`, and `benchmark`."""

import json
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import yaml

from benchmarks.plain.loop import Plain
from benchmarks.speed.encoders import PLAIN_PHOTOS, best_batch
from benchmarks.speed.timing import Inputs, Row, empty_store, phone_photos, run, some_photos
from traitshot.cli.workspace import create_workspace
from traitshot.config.settings import Settings
from traitshot.data.images import find_images
from traitshot.data.index import index_data
from traitshot.data.layouts.entry import root_of
from traitshot.data.splits import query_set, support_set

RECIPE_ENCODES = 52_114
"""Tip-Adapter-F on Caltech101: 1,600 shots in 10 + 20 epochs, 1,649 validation photos and 2,465 test photos."""

MOST_QUERIES = 1000
PHONE_CLASSES, PHONE_PHOTOS_PER_CLASS = (4, 24), 32
BCT_ALONE = {"method": "bct", "methods": ["bct"], "baselines": []}
RN50 = ["--backbone", "RN50", "-S", "extra_encoders=[]", "-S", "crop=centre"]


def pipeline(inputs: Inputs) -> Iterator[Row]:
    """BCT-CLIP's time includes its calibration and the report. The other methods are then added to that run."""
    folder = workspace(inputs.scratch / "default", inputs.caltech, **BCT_ALONE)
    recipe = RECIPE_ENCODES * best_batch(Plain.named("RN50"), some_photos(inputs.caltech, PLAIN_PHOTOS))[1]
    with empty_store() as store:
        cold = run("dvc", "repro", folder=folder).seconds
        note = f"{_accuracy(folder)}; {_disk(folder, store)}"
        yield Row("cold `dvc repro`, BCT-CLIP alone, against an estimate for the usual recipe", recipe, cold, note)
        yield Row("`dvc repro` again, against the cold run", cold, run("dvc", "repro", folder=folder).seconds)
        fewer = run("dvc", "exp", "run", "-S", "shots=4", folder=folder).seconds
        yield Row("`dvc exp run -S shots=4`, against the cold run", cold, fewer, f"{fewer / cold:.0%} of its time")
        lists = [f"--set-param={name}=[{','.join(getattr(Settings(), name))}]" for name in ("methods", "baselines")]
        others = run("dvc", "exp", "run", "-S", "shots=16", *lists, folder=folder).seconds
        yield Row("the cold run, plus a run that adds every other method, against the recipe", recipe, cold + others)
    plain_views = workspace(inputs.scratch / "plain-views", inputs.caltech, **BCT_ALONE, views=1)
    with empty_store():
        seconds = run("dvc", "repro", folder=plain_views).seconds
    yield Row("cold `dvc repro`, BCT-CLIP alone with `views=1`", recipe, seconds, _accuracy(plain_views))
    read = run(
        sys.executable, "-c", "import pandas; print(pandas.read_parquet('artifacts/clusters.parquet'))", folder=folder
    )
    shown = run("traitshot", "inspect", "clusters", folder=folder)
    yield Row("`inspect clusters`, against printing the table in pandas", read.seconds, shown.seconds)


def fit_and_evaluate(inputs: Inputs) -> Iterator[Row]:
    """Against `benchmarks.plain.probe` on the same shots."""
    sets = {"EuroSAT with 1,000 test photos": inputs.eurosat}
    for classes in PHONE_CLASSES:
        photos = phone_photos(_even_classes(inputs.caltech, classes), folder := inputs.scratch / f"phone-{classes}")
        sets[f"{len(photos)} photos of 12 MP"] = folder
    for title, data in sets.items():
        with empty_store():
            tables = _split_tables(data, inputs.scratch)
        plain, model = run(sys.executable, "-m", "benchmarks.plain.probe", *tables), inputs.scratch / title
        with empty_store():
            fitted = run("traitshot", "fit", data, "-o", model, "--shots", 16, *RN50)
            judged = run("traitshot", "evaluate", model, tables[1], "--json")
        accuracy = f"{json.loads(judged.output)['accuracy']:.1f}% against {float(plain.output):.1f}%"
        note = f"{fitted.seconds:.1f} + {judged.seconds:.1f} s; {accuracy}"
        yield Row(f"cold `fit` and `evaluate`, {title}", plain.seconds, fitted.seconds + judged.seconds, note)


def grid(inputs: Inputs) -> Iterator[Row]:
    """The whole grid goes on from its first cell, so its time includes that run's."""
    command = ["traitshot", "benchmark", inputs.caltech, "--methods", "fusion", "-o", inputs.scratch, *RN50]
    with empty_store():
        one = run(*command, "--shots", 16, "--seeds", 1).seconds
        whole = one + run(*command).seconds
    yield Row("`benchmark`, 5 shot counts × 3 seeds, against one cold run", one, whole, f"{whole / one:.2f}× its time")


def workspace(folder: Path, data: Path, **params: object) -> Path:
    """With the paper's setting: RN50 alone on the central square, Eq. 4 and 16 shots."""
    create_workspace(folder, data)
    own = yaml.safe_load((folder / "params.yaml").read_bytes()) | {
        "backbone": "RN50",
        "extra_encoders": [],
        "crop": "centre",
        "shots": 16,
    }
    own["traits"]["selection"] = "paper"
    (folder / "params.yaml").write_text(yaml.safe_dump(own | params))
    return folder


def _even_classes(data: Path, count: int) -> list[Path]:
    """The same number of photos from each of the first classes that have so many."""
    classes = (list(photos) for _, photos in groupby(find_images(data), lambda photo: photo.parent))
    large = [photos for photos in classes if len(photos) >= PHONE_PHOTOS_PER_CLASS]
    return [photo for photos in large[:count] for photo in photos[:PHONE_PHOTOS_PER_CLASS]]


def _split_tables(data: Path, folder: Path) -> list[Path]:
    images, files = index_data(data).images, [folder / "train.csv", folder / "test.csv"]
    images["path"] = [str(root_of(data).absolute() / path) for path in images["path"]]
    queries = query_set(images).sort_values("digest").head(MOST_QUERIES)
    for table, file in zip([support_set(images, 16, 1), queries], files, strict=True):
        table[["path", "label"]].to_csv(file, index=False)
    return files


def _accuracy(folder: Path) -> str:
    return f"{json.loads((folder / 'artifacts/metrics.json').read_bytes())['bct']['accuracy']:.1f}%"


def _disk(folder: Path, store: Path) -> str:
    """The blocks that features take in the artifacts, DVC's cache and the store, over their own size."""
    shards = list(folder.glob("artifacts/*_features/*"))
    sizes = {shard.stat().st_size for shard in shards}
    cached = [file for file in folder.glob(".dvc/cache/files/*/*/*") if file.stat().st_size in sizes]
    blocks = {file.stat().st_ino: file.stat().st_blocks for file in [*shards, *cached, *store.glob("features/*/*")]}
    return f"features take {512 * sum(blocks.values()) / sum(shard.stat().st_size for shard in shards):.2f}× their size"
