"""Time and memory of `fit --unlabelled` and `suggest` from stored features: python -m benchmarks.large_pool DATA WORK

The pile is made up: tiny distinct photos in the new folder WORK, for which a store of its own holds DATA's features
with noise. Reading real photos to hash them takes longer.
"""

import os
import sys
import time
from pathlib import Path
from typing import Annotated

import torch
import typer
from PIL import Image

from benchmarks.encoded import Encoded
from traitshot.config.settings import Settings
from traitshot.core.store import store_root, stored_kinds
from traitshot.data.images import digest_of
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.feature_store import FeatureStore
from traitshot.encoders.inputs import feature_name


def make_pile(data: Encoded, folder: Path, photos: range) -> None:
    passes, store = Extractor.of(data.settings).passes, FeatureStore()
    noise = {name: 0.5 * value.float().std(0) for name, value in data.features.items()}
    for number in photos:
        file = folder / f"{number // 1000}" / f"{number}.bmp"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8), tuple(number.to_bytes(3))).save(file)
        row = data.take(torch.tensor(number % len(data.labels)))
        row = {name: (value + noise[name] * torch.randn_like(noise[name])).half() for name, value in row.items()}
        for own in passes:
            (key,) = own.keys(content := file.read_bytes(), digest_of(content), 1)
            store.put(key, {output: row[feature_name(own.name, output)] for output in own.shapes})


def timed(*arguments: object) -> str:
    command, start = [sys.executable, "-c", "from traitshot.cli import main; main()", *map(str, arguments)], time.time()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    assert not status
    processor = usage.ru_utime + usage.ru_stime
    return f"{time.time() - start:.0f} s, {processor:.0f} s of processor time, {usage.ru_maxrss / 2**20:.1f} GB"


def main(data: Path, work: Path, sizes: Annotated[list[int] | None, typer.Option("--size")] = None) -> None:
    encoded, made = Encoded.of(data, Settings()), 0
    (work / "store").mkdir(parents=True)
    for kind in set(stored_kinds()) - {"features", "image-checks", "piles"}:
        (work / "store" / kind).symlink_to(store_root() / kind)
    os.environ["TRAITSHOT_CACHE"] = str(work / "store")
    fit = ["fit", data, "--shots", 4, "-o", work / "model"]
    timed(*fit)  # encodes the support set
    for size in sorted(sizes or [12_500, 50_000]):
        make_pile(encoded, work / "pile", range(made, made := size))
        print(f"fit, {size}: {timed(*fit, '--unlabelled', work / 'pile')}", flush=True)
        suggest = ["suggest", work / "pile", "-n", 100, "--model", work / "model", "-o", work / "next.csv"]
        print(f"suggest, {size}: {timed(*suggest)}", flush=True)


if __name__ == "__main__":
    typer.run(main)
