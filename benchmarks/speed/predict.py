"""`predict` with the defaults, against the fastest way to run SigLIP 2 alone, on this processor and as older ones."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.runtimes import seconds_a_photo
from benchmarks.speed.timing import Inputs, Row, run, timed
from traitshot import FewShotClassifier
from traitshot.core.store import Store
from traitshot.data.index import index_data
from traitshot.data.reader import DataReader
from traitshot.data.splits import query_set
from traitshot.encoders.runtime import Runtime

PHOTOS = 128
PLAIN_PHOTOS = 24

AVX2 = ["ATEN_CPU_CAPABILITY=avx2", "MKL_ENABLE_INSTRUCTIONS=AVX2"]
PROCESSORS = {
    "this processor": [],
    "as with AVX2 and VNNI": ["ONEDNN_MAX_CPU_ISA=AVX2_VNNI", *AVX2],
    "as with only AVX2": ["ONEDNN_MAX_CPU_ISA=AVX2", *AVX2],
}


def against_runtimes(inputs: Inputs) -> Iterator[Row]:
    """From files to answers at 16 shots, against files to embeddings. Loading is timed on neither side."""
    for data in inputs.datasets:
        _prepare(data, inputs.scratch / "sets" / data.name)
    for processor, limits in PROCESSORS.items():
        timer = run("env", *limits, sys.executable, "-m", __name__, inputs.scratch)
        ours, theirs = json.loads(timer.output)
        note = f"ms a photo: {_in_ms(ours)}; {_in_ms(theirs)}"
        note += "" if limits else f"; the fits stored {_stored_bytes() / 1000:.1f} kB a photo"
        mean = sum(ours.values()) / len(ours)
        yield Row(f"`predict`, a photo, {processor}", min(theirs.values()), mean, note)


def _prepare(data: Path, folder: Path) -> None:
    """A model, and photos that it has not seen."""
    model = FewShotClassifier(shots=16, device="cpu").fit(data)
    model.save(folder / "model")
    queries, read = query_set(index_data(data).images), DataReader(data)
    for number, path in enumerate(queries[~model.model_.has_seen(queries)].sort_values("digest")["path"][:PHOTOS]):
        (folder / f"{number}.jpg").write_bytes(read(path))


def _stored_bytes() -> float:
    """Each photo has one entry for each of the two encoders."""
    sizes = [entry.stat().st_size for entry in Store("features").entries()]
    return 2 * sum(sizes) / len(sizes)


def _time_predict(folder: Path) -> float:
    model, photos = FewShotClassifier.load(folder / "model"), sorted(folder.glob("*.jpg"))
    extractor = model.model_.extractor(Runtime.choose("cpu"))
    extractor.encode([pixels[None] for pixels in extractor.render(photos[0].read_bytes())])  # loads them
    return timed(lambda: model.predict(photos))[0] / len(photos)


def _in_ms(seconds: dict[str, float]) -> str:
    return ", ".join(f"{name} {1000 * each:.1f}" for name, each in seconds.items())


if __name__ == "__main__":  # in a process of its own, because torch reads the limits once
    folders = sorted(Path(sys.argv[1]).glob("sets/*"))
    ours = {folder.name: _time_predict(folder) for folder in folders}
    sample = sorted(Path(sys.argv[1]).glob("sets/*/*.jpg"), key=lambda photo: photo.name)[:PLAIN_PHOTOS]
    print(json.dumps([ours, seconds_a_photo(sample, Path(sys.argv[1]))]))
