"""What a saved model does, through the command, Python and ONNX."""

import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.plain.loop import Plain
from benchmarks.speed.timing import ROOT, Inputs, Row, empty_store, fastest, run, some_photos
from traitshot import FewShotClassifier

DEMO = ROOT / "examples/fashion-mnist"
PHOTOS = 128


def one_photo(inputs: Inputs) -> Iterator[Row]:
    """Whole processes on the default model's two encoders, against a zero-shot script with one."""
    model, photo = inputs.scratch / "model", some_photos(inputs.caltech, 1)[0]
    run("traitshot", "fit", DEMO, "-o", model, "--shots", 4)
    names = [folder.name for folder in (DEMO / "test").iterdir()]
    script = fastest(lambda: run(sys.executable, "-m", "benchmarks.plain.zero_shot", photo, *names))
    yield Row("`predict`, one photo", script, fastest(lambda: run("traitshot", "predict", model, photo)))
    with empty_store():
        yield Row("the same, the first time on a machine", script, run("traitshot", "predict", model, photo).seconds)
    explain = ["traitshot", "explain", model, photo, "-o", inputs.scratch / "why.png"]
    yield Row("`explain`, one photo, against the same script", script, fastest(lambda: run(*explain), 2))


def in_a_program(inputs: Inputs) -> Iterator[Row]:
    """A loaded model of ViT-B/32 alone, against the plain loop's features of the same photos."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    model, plain = FewShotClassifier(shots=4, extra_encoders=[]).fit(DEMO), Plain.named("ViT-B-32")
    model.save(inputs.scratch / "model")
    export = run("traitshot", "export", inputs.scratch / "model", "-o", inputs.scratch / "model.onnx")
    session = onnxruntime.InferenceSession(inputs.scratch / "model.onnx")

    def through_onnx(paths: list[Path]) -> None:
        for path in paths:
            session.run(None, {"pixels": np.asarray(Image.open(path).convert("RGB"))[None]})

    for count, tries in {1: 10, PHOTOS: 1}.items():
        photos = some_photos(inputs.caltech, count)
        baseline = fastest(partial(plain.features, photos), tries)
        yield Row(f"Python's `predict`, {count}", baseline, fastest(partial(model.predict, photos), tries))
        note = f"`export` took {export.seconds:.0f} s" if count == 1 else "one at a time"
        yield Row(f"ONNX in onnxruntime, {count}", baseline, fastest(partial(through_onnx, photos), tries), note)


def many_photos(inputs: Inputs) -> Iterator[Row]:
    """Ten times the photos, and the same photos on Ray."""
    model = inputs.scratch / "model"
    run("traitshot", "fit", DEMO, "-o", model, "--shots", 4, "-S", "extra_encoders=[]")
    one, few, many = (run("traitshot", "predict", model, *some_photos(inputs.eurosat, n)) for n in (1, 300, 3000))
    seconds = 10 * (few.seconds - one.seconds), many.seconds - one.seconds
    note = f"{many.gigabytes:.2f} GB against {few.gigabytes:.2f} GB"
    yield Row("`predict`, 3,000 photos, against ten times 300, less the start", *seconds, note)
    on_ray = run("traitshot", "predict", model, "--executor", "ray", *some_photos(inputs.eurosat, 3000))
    note = "the same table" if on_ray.output == many.output else "another table"
    yield Row("the 3,000 on Ray on this machine, against one process", many.seconds, on_ray.seconds, note)
