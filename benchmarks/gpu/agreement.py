"""The same work on a device, in its own precision, and on the processor in fp32."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.gpu.inputs import COLOURS, Inputs
from traitshot import FewShotClassifier
from traitshot.core.features import gathered, plain_view
from traitshot.data.images import find_images
from traitshot.data.support import Support
from traitshot.encoders.encoder import encoder_named
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.inputs import BACKBONE, VECTORS
from traitshot.encoders.passes import Pass
from traitshot.encoders.runtime import Runtime
from traitshot.encoders.text_embedding import embed_texts
from traitshot.methods.ecer.data.pixels import load_pixels
from traitshot.methods.ecer.network.folder import write_network
from traitshot.methods.ecer.presets import PRESETS, Architecture
from traitshot.methods.ecer.training.finetuning import finetune
from traitshot.methods.ecer.training.pretraining import Captions, pretrain
from traitshot.methods.registry import METHODS
from traitshot.training.process_group import ProcessGroup

LEAST_COSINE = 0.98
LARGEST_GAP = 0.05
TEXTS = [f"a photo of a {colour} thing." for colour in COLOURS]


class Finding(NamedTuple):
    result: str
    passed: bool = True


def comparisons(inputs: Inputs, device: str) -> dict[str, Callable[[], Finding]]:
    """In order, because the method `ecer` reads the network that was trained before it."""
    return {
        **{f"encoder {name}": partial(encoder, inputs, name, device) for name in inputs.encoders},
        "ECER's two phases": partial(ecer_training, inputs, device),
        **{f"method {name}": partial(method, inputs, name, device) for name in METHODS},
        "a saved model": partial(saved_model, inputs, device),
    }


def read(path: str) -> bytes:
    return Path(path).read_bytes()


def encoder(inputs: Inputs, name: str, device: str) -> Finding:
    """Each output is centred first, because random weights give nearly the same features for every photo."""

    def outputs(runtime: Runtime) -> dict[str, Tensor]:
        own, paths = encoder_named(inputs.encoders[name], runtime), _photos(inputs, "test")[::4]
        extractor = Extractor([Pass(BACKBONE, own, [*VECTORS, "patches"], own.spec.preprocessing.cropped("centre"))])
        features = plain_view(gathered(extractor.features(paths, read), len(paths)))
        flat = {key: value.float().flatten(1) for key, value in (features | {"text": embed_texts(own, TEXTS)}).items()}
        return {key: value - value.mean(0) for key, value in flat.items()}

    expected = outputs(Runtime.choose("cpu", "fp32"))
    with _devices_store(inputs):
        found = outputs(Runtime.choose(device))
    cosine, key = min((float(F.cosine_similarity(expected[key], found[key]).median()), key) for key in expected)
    return Finding(f"cosine {cosine:.4f} for `{key}`, the lowest of {len(expected)} outputs", cosine >= LEAST_COSINE)


def ecer_training(inputs: Inputs, device: str) -> Finding:
    """A device draws its own random numbers, so the two runs are compared by their validation accuracy.

    Under fp16 the first steps are skipped while the loss scale settles, so a shorter run would fail by chance.
    """
    clip, cpu = next(iter(inputs.encoders.values())), PRESETS["cpu"]
    recipe = replace(
        cpu,
        network=Architecture(widths=(8, 16, 16, 32), size=28, grid=4),
        pretrain=replace(cpu.pretrain, epochs=12, batch_size=8),
        finetune=replace(cpu.finetune, epochs=2, steps=4, backbone_rate=1e-5),
    )
    batches = (load_pixels(_photos(inputs, split), read, recipe.network.size) for split in ("train", "test"))
    base, val = (Support(next(own), torch.arange(32) // 8) for own in batches)
    words = embed_texts(encoder_named(clip, Runtime.choose("cpu", "fp32")), sorted(TEXTS)).float()
    accuracies = []
    for group in map(ProcessGroup, [Runtime.choose("cpu", "fp32"), Runtime.choose(device)]):
        backbone, _ = pretrain(base, Captions(words, base.labels), val, recipe, group, 1)
        network, history = finetune(backbone.state_dict(), [base, val], [words[:, None]] * 2, clip, recipe, group, 1)
        accuracies.append(max(row["accuracy"] for row in history))
    write_network(network, inputs.folder / "ecer")
    expected, found = accuracies
    return Finding(f"{found:.1f}% against {expected:.1f}%", found >= expected - 100 * LARGEST_GAP)


def method(inputs: Inputs, name: str, device: str) -> Finding:
    photos = _photos(inputs, "test")
    expected = _fitted(inputs, name, "cpu", "fp32").predict_proba(photos)
    with _devices_store(inputs):
        return _compared(expected, _fitted(inputs, name, device, "auto").predict_proba(photos))


def saved_model(inputs: Inputs, device: str) -> Finding:
    """Fitted on the device, and then loaded on the processor."""
    photos, folder = _photos(inputs, "test"), inputs.folder / "model"
    with _devices_store(inputs):
        fitted = _fitted(inputs, "fusion", device, "auto")
        fitted.save(folder)
        found = fitted.predict_proba(photos)
    return _compared(FewShotClassifier.load(folder, device="cpu").predict_proba(photos), found)


def _devices_store(inputs: Inputs) -> AbstractContextManager[Any]:
    """A store's keys name no device, so a device that shared one could be served the processor's features."""
    return patch.dict(os.environ, TRAITSHOT_CACHE=str(inputs.folder / "store"))


def _fitted(inputs: Inputs, name: str, device: str, precision: str) -> FewShotClassifier:
    backbone, extra, *_ = inputs.encoders.values()
    settings = inputs.scale.settings | {"precision": precision, "ecer.model": inputs.folder / "ecer"}
    classifier = FewShotClassifier(name, backbone=backbone, extra_encoders=[extra], device=device, settings=settings)
    return classifier.fit(inputs.folder / "train")


def _compared(expected: np.ndarray, found: np.ndarray) -> Finding:
    """A photo's gap is the largest difference between its two probabilities of any class."""
    same, gap = (expected.argmax(1) == found.argmax(1)).sum(), np.abs(expected - found).max(1).mean()
    return Finding(f"{same} of {len(found)} labels agree; mean gap in probability {gap:.4f}", gap <= LARGEST_GAP)


def _photos(inputs: Inputs, split: str) -> list[str]:
    return sorted(map(str, find_images(inputs.folder / split)))
