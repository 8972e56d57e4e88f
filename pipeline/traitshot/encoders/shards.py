"""Features as a folder of safetensors files."""

from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import save_file

from traitshot.core.features import Features, joined

SHARD_BYTES = 64 * 2**20


def write_shards(batches: Iterable[Features], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, shard in enumerate(rebatched(batches)):
        save_file(shard, folder / f"{number:05}.safetensors")


def read_shards(folder: Path, names: Container[str] | None = None) -> Iterator[Features]:
    """The shards in order, with all their features or only these."""
    for path in sorted(folder.glob("*.safetensors")):
        with safe_open(path, "pt") as shard:
            yield {name: shard.get_tensor(name) for name in shard.keys() if names is None or name in names}  # noqa: SIM118


def rebatched(batches: Iterable[Features], least_bytes: int = SHARD_BYTES) -> Iterator[Features]:
    """Small batches joined into larger ones."""
    waiting: list[Features] = []
    size = 0
    for batch in batches:
        waiting.append(batch)
        size += sum(value.nbytes for value in batch.values())
        if size >= least_bytes:
            yield joined(waiting)
            waiting, size = [], 0
    if waiting:
        yield joined(waiting)
