"""Files to features and texts to embeddings, against the plain loop at its best batch size."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import open_clip
import torch
from torch import Tensor

from benchmarks.plain.loop import Plain
from benchmarks.speed.timing import Inputs, Row, empty_store, phone_photos, some_photos, timed
from traitshot.encoders.encoder import Encoder
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.inputs import BACKBONE, VECTORS
from traitshot.encoders.passes import Pass
from traitshot.encoders.runtime import Runtime
from traitshot.encoders.text_embedding import embed_texts
from traitshot.traits.sources.builtin import bank_rows

ENCODERS = {"RN50": 256, "ViT-B-32": 256, "ViT-B-16-SigLIP2": 128, "facebook/dinov2-small": 256}  # with their photos
BATCH_SIZES = (4, 16, 32)
PLAIN_PHOTOS = 32
PLAIN_TEXTS = 64
GPU_PHOTOS = 4096


def encoders(inputs: Inputs) -> Iterator[Row]:
    """On the processor. The baseline is timed on a sample, and scaled."""
    runtime, large = Runtime.choose("cpu"), phone_photos(some_photos(inputs.caltech, 32), inputs.scratch)
    for name, count in ENCODERS.items():
        plain, photos = Plain.named(name), some_photos(inputs.caltech, count)
        batch, each, expected = best_batch(plain, photos[:PLAIN_PHOTOS])
        for precision, own in {"auto": photos, "fp32": photos[: count // 4]}.items():
            seconds, found = _extract(name, Runtime.choose("cpu", precision), own)
            yield Row(f"{name}, {len(own)} photos, {precision}", each * len(own), seconds, _agreement(expected, found))

        sample, expected = timed(partial(plain.features, large[:16], batch))
        seconds, found = _extract(name, runtime, large)
        yield Row(f"{name}, {len(large)} of 12 MP", sample / 16 * len(large), seconds, _agreement(expected, found))
    yield _texts("ViT-B-32", runtime)


def on_a_gpu(inputs: Inputs) -> Iterator[Row]:
    """Against a plain fp16 DataLoader loop."""
    photos = some_photos(inputs.caltech, GPU_PHOTOS)
    for name in ENCODERS if torch.cuda.is_available() else ():
        plain = partial(Plain.named(name).features, photos, 64, "cuda")
        expected, (seconds, found) = plain(), _extract(name, Runtime.choose("cuda"), photos)
        yield Row(f"{name} on a GPU, {len(photos)} photos", timed(plain)[0], seconds, _agreement(expected, found))


def best_batch(plain: Plain, photos: list[Path]) -> tuple[int, float, Tensor]:
    """The plain loop's best batch size, its seconds a photo there, and its features."""
    plain.features(photos[:4])
    runs = {batch: timed(partial(plain.features, photos, batch)) for batch in BATCH_SIZES}
    batch = min(runs, key=lambda batch: runs[batch][0])
    return batch, runs[batch][0] / len(photos), runs[batch][1]


def _extract(name: str, runtime: Runtime, photos: list[Path]) -> tuple[float, Tensor]:
    """Reading, hashing, decoding, encoding and storing are timed. Loading the weights is not, on either side."""
    encoder, crop = Encoder(name, runtime), "whole" if "SigLIP" in name else "centre"  # as the baseline
    extractor = Extractor([Pass(BACKBONE, encoder, VECTORS, encoder.spec.preprocessing.cropped(crop))])

    def extract(files: list[Path], keep: bool) -> Tensor:
        batches = extractor.batches(list(map(str, files)), lambda path: Path(path).read_bytes(), keep=keep)
        return torch.cat([batch.features["embedding"][:, 0] for batch in batches]).float()

    extract(photos[:16], keep=False)
    with empty_store():
        return timed(lambda: extract(photos, keep=True))


def _texts(name: str, runtime: Runtime) -> Row:
    model, tokenizer, backbone = Plain.named(name).model, open_clip.get_tokenizer(name), Encoder(name, runtime)
    texts = [f"a photo of a thing, with {row.text}." for row in bank_rows()]

    @torch.inference_mode()
    def plain(batch: int) -> Tensor:
        return torch.cat([model.encode_text(part, True) for part in tokenizer(texts[:PLAIN_TEXTS]).split(batch)])

    sample, expected = min((timed(partial(plain, batch)) for batch in BATCH_SIZES), key=lambda run: run[0])
    embed_texts(backbone, ["warm up"])
    seconds, found = timed(lambda: embed_texts(backbone, texts))
    return Row(f"{name}, {len(texts)} texts", sample / PLAIN_TEXTS * len(texts), seconds, _agreement(expected, found))


def _agreement(expected: Tensor, found: Tensor) -> str:
    return f"cosine {(expected * found[: len(expected)]).sum(1).mean():.4f}"
