"""How often an exported file answers as its model does."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from traitshot.core.console import progress
from traitshot.data.images import load_image
from traitshot.data.thumbnails import stored_thumbnail
from traitshot.encoders.extraction import Reader
from traitshot.encoders.runtime import Runtime
from traitshot.model.model import Model
from traitshot.model.prediction import predict


class Agreement(NamedTuple):
    """`largest_gap` is between the two probabilities of the model's answer."""

    photos: int
    same_label: int
    largest_gap: float


def support_thumbnails(model: Model) -> dict[str, bytes]:
    """Those that this machine's store has, by pixel hash."""
    hashes = (pixel_hash for entry in model.manifest.classes for pixel_hash, _ in entry.photos)
    return {pixel_hash: content for pixel_hash in hashes if (content := stored_thumbnail(pixel_hash))}


def agreement(model: Model, file: Path, paths: Sequence[str], read: Reader, limit: int) -> Agreement:
    """On the readable ones of up to `limit` evenly spaced photos."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(3)
    session, runtime = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"]), Runtime.choose()
    paths = [paths[place] for place in np.linspace(0, len(paths) - 1, min(limit, len(paths)), dtype=int)]
    expected, recipe = predict(model, paths, read, runtime), model.extractor(runtime).recipes()[0]
    same, gaps = 0, []
    with progress("Checking the file", len(paths), "image") as bar:
        for path, (label,), (probability,) in zip(paths, expected.classes, expected.probabilities, strict=True):
            if label >= 0:
                pixels = np.asarray(load_image(read(path), recipe.detail, decoder=recipe.preprocessing.decoder))
                found = session.run(["probabilities"], {"pixels": pixels[None]})[0][0]
                same += int(model.manifest.calibration.ranked(torch.tensor(found[None]))[0].item() == label)
                gaps.append(abs(found[label] - probability))
            bar.update(1)
    return Agreement(len(gaps), same, float(max(gaps, default=0)))
