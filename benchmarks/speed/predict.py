"""`predict` with the defaults, against the fastest way to run SigLIP 2 alone.

`python -m benchmarks.speed.predict DATA...` fits from your store. OpenVINO takes part if it is installed.
"""

import importlib.util
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from benchmarks.plain.loop import Plain
from benchmarks.speed.timing import Row, empty_store, fastest
from traitshot import FewShotClassifier
from traitshot.data.index import index_data
from traitshot.data.reader import DataReader
from traitshot.data.splits import query_set
from traitshot.encoders.runtime import Runtime

ENCODER = "ViT-B-16-SigLIP2"
PHOTOS = 160
PLAIN_PHOTOS = 16
BATCH = 8


def against_runtimes(datasets: Sequence[Path], scratch: Path) -> Iterator[Row]:
    """From files to answers at 16 shots, against files to embeddings. Loading is timed on neither side."""
    plain, rates = Plain.named(ENCODER), dict[str, float]()
    for number, data in enumerate(datasets):
        model = FewShotClassifier(shots=16, device="cpu").fit(data)
        photos = _new_photos(model, data, scratch / str(number))
        for name, encode in {} if rates else _runtimes(plain, scratch):
            run = partial(plain._replace(encode=encode).features, photos[:PLAIN_PHOTOS], BATCH)
            rates[name] = fastest(run, 2) / PLAIN_PHOTOS
        _ = [encoder.image for encoder in model.model_.extractor(Runtime.choose("cpu")).encoders]  # loads them
        with empty_store():
            seconds = fastest(partial(model.predict, photos), 2)
        note = "ms a photo: " + ", ".join(f"{name} {1000 * each:.0f}" for name, each in rates.items())
        yield Row(f"`predict`, {len(photos)} photos of {data.name}", min(rates.values()) * len(photos), seconds, note)


def _new_photos(model: FewShotClassifier, data: Path, folder: Path) -> list[Path]:
    queries, read = query_set(index_data(data).images), DataReader(data)
    paths = queries[~model.model_.has_seen(queries)].sort_values("digest")["path"][:PHOTOS]
    folder.mkdir()
    for number, path in enumerate(paths):
        (folder / f"{number}.jpg").write_bytes(read(path))
    return sorted(folder.iterdir())


def _runtimes(plain: Plain, scratch: Path) -> Iterator[tuple[str, Callable[[Tensor], Tensor]]]:
    """Each with its default precision, and open_clip also in bf16 where the processor has it."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    yield "open_clip", plain.encode
    file, example = scratch / "encoder.onnx", torch.zeros(BATCH, 3, 224, 224)
    torch.onnx.export(plain.model.visual, (example,), file, input_names=["x"], verbose=False)
    session = onnxruntime.InferenceSession(file)
    yield "ONNX Runtime", lambda x: torch.tensor(session.run(None, {"x": x.numpy()})[0])
    if importlib.util.find_spec("openvino"):
        sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]  # importing it sends telemetry
        compiled = importlib.import_module("openvino").compile_model(file, "CPU")
        yield "OpenVINO", lambda x: torch.tensor(compiled(x.numpy())[0])
    if Runtime.choose("cpu").dtype == torch.bfloat16:
        visual = plain.model.visual.bfloat16()
        yield "open_clip in bf16", lambda x: visual(x.bfloat16())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for row in against_runtimes(list(map(Path, sys.argv[1:])), Path(temporary)):
            print(f"{row.work}: {row.baseline / row.ours:.2f}× in {row.ours:.1f} s. Baselines, in {row.note}")
