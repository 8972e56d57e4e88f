"""How often an exported file answers as its model does."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from traitshot.core.console import progress
from traitshot.data.thumbnails import stored_thumbnail
from traitshot.encoders.extraction import Reader
from traitshot.encoders.runtime import Runtime
from traitshot.model.model import Model
from traitshot.model.prediction import predict


class Agreement(NamedTuple):
    """`largest_gap` is between the two probabilities of the model's answer, or of any class if it may give several."""

    photos: int
    same_label: int
    largest_gap: float


def support_thumbnails(model: Model) -> dict[str, bytes]:
    """Those that this machine's store has, by pixel hash."""
    hashes = (pixel_hash for pixel_hash, _ in model.manifest.photos)
    return {pixel_hash: content for pixel_hash in hashes if (content := stored_thumbnail(pixel_hash))}


def agreement(model: Model, file: Path, paths: Sequence[str], read: Reader, limit: int) -> Agreement:
    """On the readable ones of up to `limit` evenly spaced photos."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(3)
    session, runtime = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"]), Runtime.choose()
    paths = [paths[place] for place in np.linspace(0, len(paths) - 1, min(limit, len(paths)), dtype=int)]
    expected, first = predict(model, paths, read, runtime, len(model.labels)), model.extractor(runtime).passes[0]
    same, gaps = 0, []
    with progress("Checking the file", len(paths), "image") as bar:
        for path, error, probabilities in zip(paths, expected.error, expected.by_class(), strict=True):
            if not error:
                pixels = np.asarray(first.preprocessing.load(read(path), None if model.locates else first.detail))
                both = torch.tensor(
                    np.stack([probabilities, session.run(["probabilities"], {"pixels": pixels[None]})[0][0]])
                )
                ours, theirs = model.manifest.calibration.chosen(both)
                same += ours.equal(theirs)
                gaps.append(both.diff(dim=0)[0, ours | model.multi_label].abs().max().item())
            bar.update(1)
    return Agreement(len(gaps), same, float(max(gaps, default=0)))
