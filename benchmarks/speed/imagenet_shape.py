"""The stages at ImageNet's shape and at a tenth of its classes. Synthetic features replace the two that encode.

python -m benchmarks.speed.imagenet_shape CLASSES runs one size alone.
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
from traitshot.encoders.shards import write_shards
from traitshot.traits.preparing import read_words
from traitshot.traits.texts import name_vectors

SPLITS = {"train": 16, "test": 50}  # photos per class
TABLES = {"extract_support": ("support", "support_features", 4), "extract_query": ("queries", "query_features", 1)}
RN50_WIDTHS = {"stage2": 512, "stage3": 1024, "stage4": 2048, "texture": 1024, "unusual": 1024}
RN50_PATCHES = 49


def imagenet_shape(inputs: Inputs) -> Iterator[Row]:
    """A row a stage. The baseline is the same stage at 100 classes."""
    small = dict(_stages(inputs.scratch / "small", 100))
    for name, large in _stages(inputs.scratch / "large", 1000):
        note = f"{large.seconds / small[name].seconds:.1f}× its time, in {large.gigabytes:.1f} GB"
        yield Row(f"`{name}`, 1,000 classes against 100", small[name].seconds, large.seconds, note)


def _stages(root: Path, classes: int) -> Iterator[tuple[str, Process]]:
    _write_photos(root / "data", list(imagenet_names())[:classes])
    folder = workspace(root / "workspace", root / "data")
    for name in yaml.safe_load((folder / "dvc.yaml").read_bytes())["stages"]:
        if name in TABLES:
            table, output, views = TABLES[name]
            write_shards(_features(folder / "artifacts", table, views), folder / "artifacts" / output)
        else:
            yield name, run(sys.executable, "-m", "traitshot.stage", name, folder=folder)


def _write_photos(folder: Path, labels: list[str]) -> None:
    random = np.random.default_rng(len(labels))
    for label in labels:
        for split, count in SPLITS.items():
            (own := folder / split / label).mkdir(parents=True)
            for number, pixels in enumerate(random.integers(256, size=(count, 8, 8, 3), dtype=np.uint8)):
                Image.fromarray(pixels).save(own / f"{number}.png")


def _features(artifacts: Path, table: str, views: int) -> Iterator[Features]:
    """Noise around a centre for each class. In the text space, the centre lies near the class's name."""
    classes = pd.read_parquet(artifacts / "classes.parquet")
    names = name_vectors(classes, read_words(artifacts / "text_embeddings.parquet")["embedding"])
    own_labels = pd.Index(pd.read_parquet(artifacts / f"{table}.parquet")["label"])
    labels = torch.tensor(pd.Index(classes["label"]).get_indexer(own_labels))
    random = torch.Generator().manual_seed(0)

    def near(centres: Tensor, noise: float) -> Tensor:
        return F.normalize(centres + noise * F.normalize(torch.randn(centres.shape, generator=random), dim=-1), dim=-1)

    centres = {name: near(torch.zeros(len(names), width), 1) for name, width in RN50_WIDTHS.items()}
    centres["embedding"], places = near(names, 0.5), near(torch.zeros(RN50_PATCHES, names.shape[1]), 1)
    random.manual_seed(views)
    for rows in labels.split(64):
        photos = {name: near(own[rows], 3 if name == "embedding" else 10) for name, own in centres.items()}
        batch = {name: near(own[:, None].expand(-1, views, -1), 0.3).half() for name, own in photos.items()}
        yield batch | {"patches": batch["embedding"][:, :, None] + places.half()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for stage, process in _stages(Path(scratch), int(sys.argv[1])):
            print(f"{stage}: {process.seconds:.1f} s, {process.gigabytes:.1f} GB", flush=True)
