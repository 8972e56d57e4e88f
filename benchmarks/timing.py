"""What the benchmarks share: a clock, an empty store, and the plain loop that they compare with."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


@contextmanager
def empty_store() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TRAITSHOT_CACHE"] = folder
        yield


def plain_clip(name: str) -> tuple[Any, Callable[[Image.Image], Tensor], Any]:
    """open_clip's model, preprocessing and tokenizer, as its README sets them up."""
    import open_clip

    model, _, preprocess = open_clip.create_model_and_transforms(f"{name}-quickgelu", pretrained="openai")
    return model.eval(), preprocess, open_clip.get_tokenizer(name)


def plain_loop(
    encode: Callable[[Tensor], Tensor], preprocess: Callable[[Image.Image], Tensor], paths: Sequence[Path], batch: int
) -> Tensor:
    """From files to unit features in fp32."""
    features = []
    with torch.inference_mode():
        for start in range(0, len(paths), batch):
            pixels = [preprocess(Image.open(path).convert("RGB")) for path in paths[start : start + batch]]
            features.append(encode(torch.stack(pixels)))
    return torch.nn.functional.normalize(torch.cat(features), dim=-1)
