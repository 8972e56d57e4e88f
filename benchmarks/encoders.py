"""Files to features, against the plain fp32 loop at its best batch size: python -m benchmarks.encoders PHOTOS"""

from pathlib import Path
from typing import Annotated, Any

import torch
import typer
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.timing import empty_store, plain_clip, plain_loop, timed
from traitshot.data.images import find_images
from traitshot.encoders.encoder import Encoder
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.runtime import Runtime
from traitshot.encoders.text import embed_texts
from traitshot.traits.sources.builtin import bank_rows

BATCH_SIZES = (4, 16, 32)
PLAIN_IMAGES = 32
PLAIN_TEXTS = 64


def main(
    photos: Path,
    encoders: Annotated[str, typer.Option()] = "RN50,ViT-B-32,ViT-B-16,facebook/dinov2-small",
    images: int = 256,
    precision: str = "auto",
) -> None:
    found, runtime = list(find_images(photos)), Runtime.choose("cpu", precision)
    paths, limit = found[:: max(1, len(found) // images)][:images], matmul_limit(runtime.dtype)
    print(f"{runtime.dtype}, matrix products at {limit / 1e9:.0f} GFLOP/s\n")
    print("| encoder | plain, a second | traitshot | ratio | share of the limit | mean cosine |\n" + "|---" * 6 + "|")
    for name in encoders.split(","):
        with empty_store():
            time_images(name, paths, runtime, limit)
    with empty_store():
        time_texts("ViT-B-32", runtime)


def matmul_limit(dtype: torch.dtype, size: int = 2048) -> float:
    matrix = torch.randn(size, size).to(dtype)
    return 2 * size**3 / min(timed(lambda: matrix @ matrix)[0] for _ in range(10))


def time_images(name: str, paths: list[Path], runtime: Runtime, limit: float) -> None:
    encode, preprocess, extractor = _hub_pair(name, runtime) if "/" in name else _clip_pair(name, runtime)
    sample = paths[:PLAIN_IMAGES]
    with FlopCounterMode(display=False) as counter, torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        plain_loop(encode, preprocess, sample[:1], 1)
    runs = [timed(lambda b=b: plain_loop(encode, preprocess, sample, b)) for b in BATCH_SIZES]  # type: ignore[misc]

    def tuned(files: list[Path], keep: bool) -> Tensor:
        batches = extractor.batches(list(map(str, files)), lambda path: Path(path).read_bytes(), keep=keep)
        return torch.cat([batch.features["embedding"][:, 0] for batch in batches]).float()

    tuned(sample[:16], keep=False)
    seconds, features = timed(lambda: tuned(paths, keep=True))
    share = f"{counter.get_total_flops() * len(paths) / seconds / limit:.0%}"
    _row(name, len(sample) / min(own for own, _ in runs), len(paths) / seconds, share, runs[0][1], features)


def time_texts(name: str, runtime: Runtime) -> None:
    model, _, tokenizer = plain_clip(name)
    texts, backbone = [f"a photo of a thing, with {row.text}." for row in bank_rows()], Encoder(name, runtime)

    def plain(batch: int) -> Tensor:
        with torch.inference_mode():
            return torch.cat([model.encode_text(part, True) for part in tokenizer(texts[:PLAIN_TEXTS]).split(batch)])

    runs = [timed(lambda b=b: plain(b)) for b in BATCH_SIZES]  # type: ignore[misc]
    embed_texts(backbone, ["warm up"])
    seconds, vectors = timed(lambda: embed_texts(backbone, texts))
    _row(f"{name} text", PLAIN_TEXTS / min(own for own, _ in runs), len(texts) / seconds, "", runs[0][1], vectors)


def _clip_pair(name: str, runtime: Runtime) -> tuple[Any, Any, Extractor]:
    model, preprocess, _ = plain_clip(name)
    return model.encode_image, preprocess, Extractor([Encoder(name, runtime)])


def _hub_pair(name: str, runtime: Runtime) -> tuple[Any, Any, Extractor]:
    """A hub model alone. It sees the backbone's view, so both sides frame photos as CLIP does."""
    import open_clip
    import transformers

    model = transformers.AutoModel.from_pretrained(name).eval()
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    preprocess = open_clip.image_transform(224, False, tuple(processor.image_mean), tuple(processor.image_std))
    encoder = Encoder(name, runtime, image_only=True)
    encoder.card = encoder.card._replace(framing=Encoder("ViT-B-32", runtime).card.framing)
    return lambda pixels: model(pixels).pooler_output, preprocess, Extractor([encoder])


def _row(name: str, plain: float, tuned: float, share: str, expected: Tensor, found: Tensor) -> None:
    cosine = float((expected * found[: len(expected)]).sum(1).mean())
    print(f"| {name} | {plain:.1f} | {tuned:.1f} | {tuned / plain:.1f}× | {share} | {cosine:.4f} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
