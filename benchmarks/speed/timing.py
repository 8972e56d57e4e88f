"""What the speed benchmarks share: clocks, an empty store, and photos."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from PIL import Image

from traitshot.data.images import find_images

ROOT = Path(__file__).parents[2]

# A child's peak memory starts from its parent's, so a small process stands between.
WATCHER = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


class Row(NamedTuple):
    """The seconds that a baseline and traitshot took for some work."""

    work: str
    baseline: float
    ours: float
    note: str = ""


class Inputs(NamedTuple):
    """`scratch` is an empty folder, which is deleted afterwards."""

    caltech: Path
    eurosat: Path
    scratch: Path
    others: list[Path]

    @property
    def datasets(self) -> list[Path]:
        return [self.caltech, self.eurosat, *self.others]


class Process(NamedTuple):
    seconds: float
    gigabytes: float
    output: str


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def fastest(work: Callable[[], Any], tries: int = 3) -> float:
    return min(timed(work)[0] for _ in range(tries))


def run(*command: object, folder: Path = ROOT) -> Process:
    """A whole process, with this environment's tools on the PATH. Its peak memory is as Linux counts it."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "HF_HUB_OFFLINE": "1"}  # neither side waits for the hub
    watched = [sys.executable, "-S", "-c", WATCHER, *map(str, command)]
    seconds, result = timed(
        lambda: subprocess.run(watched, cwd=folder, env=environment, capture_output=True, text=True)
    )
    if result.returncode:
        raise RuntimeError(f"{command} failed:\n{result.stderr}")
    output, _, kibibytes = result.stdout.rstrip().rpartition("\n")
    return Process(seconds, int(kibibytes) * 1024 / 1e9, output)


@contextmanager
def empty_store() -> Iterator[Path]:
    """Cold: nothing is stored, but the weights have been downloaded."""
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, TRAITSHOT_CACHE=folder):
        yield Path(folder)


def some_photos(folder: Path, count: int) -> list[Path]:
    found = find_images(folder)
    return found[:: max(1, len(found) // count)][:count]


def phone_photos(originals: list[Path], folder: Path) -> list[Path]:
    """12-megapixel JPEGs in class folders. Noise makes them as large as a phone's, about 4 MB."""
    noise = np.random.default_rng(0).normal(0, 5, (3000, 4000, 1)).astype(np.int16)

    def enlarge(original: Path) -> Path:
        path = folder / original.parent.name / f"{original.stem}.jpg"
        pixels = np.asarray(Image.open(original).convert("RGB").resize((4000, 3000))) + noise
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path, quality=92)
        return path

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(enlarge, originals))
