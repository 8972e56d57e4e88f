"""The stages at ImageNet's shape. Synthetic features replace the two that encode.

python -m benchmarks.speed.imagenet_shape CLASSES prints every stage's time, for any number of classes.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import yaml
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from benchmarks.speed.timing import Inputs, Process, Row, run
from benchmarks.speed.whole_runs import workspace
from traitshot.core.features import Features
from traitshot.data.catalog import imagenet_names
from traitshot.encoders.encoder import encoder_named
from traitshot.encoders.runtime import Runtime
from traitshot.encoders.shards import write_shards
from traitshot.traits.preparing import read_words
from traitshot.traits.texts import name_vectors

RELEASE_0_1_0 = {"tune_cache": 282, "fit_baselines": 815, "evaluate": 136}  # seconds, on two cores with bf16
SPLITS = {"train": 16, "test": 1}  # files per class
TABLES = {
    "extract_support": ("support", "support_features", 4, 1),
    "extract_query": ("queries", "query_features", 1, 50),
}
"""For each stage that encodes: its table, its output, the views of a photo, and how many photos a file stands for."""


def imagenet_shape(inputs: Inputs) -> Iterator[Row]:
    for name, process in _stages(inputs.scratch, 1000):
        if name in RELEASE_0_1_0:
            work = f"`{name}` at ImageNet's shape, against 0.1.0's published time"
            yield Row(work, RELEASE_0_1_0[name], process.seconds, f"{process.gigabytes:.1f} GB")


def _stages(root: Path, classes: int) -> Iterator[tuple[str, Process]]:
    """The methods are 0.1.0's. The MPG's epochs and the choice of the saved model leave the timed work the same."""
    _write_photos(root / "data", list(imagenet_names())[:classes])
    brief = {"method": "prototype", "bct": {"mpg": {"epochs": 1}}}
    folder = workspace(root / "workspace", root / "data", methods=["fusion", "bct"], **brief)
    for name in yaml.safe_load((folder / "dvc.yaml").read_bytes())["stages"]:
        if name in TABLES:
            table, output, views, copies = TABLES[name]
            photos = pd.read_parquet(file := folder / "artifacts" / f"{table}.parquet")
            (photos := pd.concat([photos] * copies, ignore_index=True)).to_parquet(file)
            write_shards(_features(folder / "artifacts", photos, views), folder / "artifacts" / output)
        elif name not in ("watch", "report"):
            yield name, run(sys.executable, "-m", "traitshot.stage", name, folder=folder)


def _write_photos(folder: Path, labels: list[str]) -> None:
    random = np.random.default_rng(len(labels))
    for label in labels:
        for split, count in SPLITS.items():
            (own := folder / split / label).mkdir(parents=True)
            for number, pixels in enumerate(random.integers(256, size=(count, 8, 8, 3), dtype=np.uint8)):
                Image.fromarray(pixels).save(own / f"{number}.png")


def _features(artifacts: Path, photos: pd.DataFrame, views: int) -> Iterator[Features]:
    """Noise around a centre for each class. In the text space, the centre lies near the class's name."""
    classes = pd.read_parquet(artifacts / "classes.parquet")
    names = name_vectors(classes, read_words(artifacts / "text_embeddings.parquet")["embedding"])
    labels = torch.tensor(pd.Index(classes["label"]).get_indexer(pd.Index(photos["label"])))
    random = torch.Generator().manual_seed(0)

    def near(centres: Tensor, noise: float) -> Tensor:
        return F.normalize(centres + noise * F.normalize(torch.randn(centres.shape, generator=random), dim=-1), dim=-1)

    spec = encoder_named("RN50", Runtime.choose()).spec
    shapes = spec.shapes
    centres = {name: near(torch.zeros(len(names), *shape), 1) for name, shape in shapes.items() if name in spec.vectors}
    centres["embedding"], places = near(names, 0.5), near(torch.zeros(shapes["patches"]), 1)
    random.manual_seed(views)
    for rows in labels.split(64):
        plain = {name: near(own[rows], 3 if name == "embedding" else 10) for name, own in centres.items()}
        batch = {name: near(own[:, None].expand(-1, views, -1), 0.3).half() for name, own in plain.items()}
        yield batch | {"patches": batch["embedding"][:, :, None] + places.half()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for stage, process in _stages(Path(scratch), int(sys.argv[1])):
            print(f"{stage}: {process.seconds:.1f} s, {process.gigabytes:.1f} GB", flush=True)
