"""Encoders by name, whose weights are loaded only once there is something to encode."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from traitshot.config.settings import Settings
from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError, is_out_of_memory
from traitshot.core.features import Features, joined
from traitshot.core.store import key_of
from traitshot.encoders.libraries.names import load_named, local_folder
from traitshot.encoders.loading import LOADING, NOT_FINITE, EncoderSpec, Loader
from traitshot.encoders.runtime import Runtime
from traitshot.encoders.towers import ImageTower, TextTower

if TYPE_CHECKING:
    from traitshot.encoders.libraries.pretrained import Pretrained

RECIPE = 5
"""Part of the store's keys. Raise it when a change to loading, views or pooling alters the features."""

LARGEST_HALF = torch.finfo(torch.float16).max


class Encoder:
    """An image encoder, with its text side if it has one. Threads may share one.

    It reads squares of `size` pixels, or of the size that it was trained on. `revision` is a commit on the hub.
    """

    def __init__(self, name: str, runtime: Runtime, size: int | None = None, revision: str | None = None) -> None:
        self.name, self.runtime, self.size, self.revision = name, runtime, size, revision
        self._towers: dict[str, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Another process gets the name and the spec, and loads the towers itself."""
        return {name: value for name, value in vars(self).items() if name != "_loader"} | {"_towers": {}}

    @cached_property
    def spec(self) -> EncoderSpec:
        with LOADING:
            return self._loader.spec()

    @cached_property
    def key(self) -> str:
        """Everything about the encoder that decides its embeddings of texts."""
        return key_of(*self._identity(), self.spec.weights, str(self.runtime.dtype))

    @cached_property
    def image_key(self) -> str:
        """The same for its features of photos."""
        return key_of(self.key, "int8") if self._in_int8 else self.key

    @property
    def image(self) -> ImageTower:
        return self._tower("image")

    @property
    def text(self) -> TextTower:
        if self.spec.logit_scale is None:
            raise TraitshotError(f"The encoder {self.name!r} reads no text. Use one that does, such as ViT-B-32.")
        return self._tower("text")

    def encode(self, pixels: Tensor, outputs: Sequence[str] = ()) -> Features:
        """(images, size, size, 3) bytes -> these outputs, or else its vectors, on the CPU and in half precision."""

        def run(encoder: Encoder, batch: Tensor) -> Features:
            return encoder._run(encoder.image, batch, outputs or self.spec.vectors)

        features = self._finite(run, pixels)
        if self._in_int8:  # their last bits are noise, and the store compresses zeros
            features = {name: value.bfloat16() for name, value in features.items()}
        return {name: value.half().clamp_(-LARGEST_HALF, LARGEST_HALF) for name, value in features.items()}

    def embed(self, tokens: Tensor) -> Tensor:
        """(texts, context) token ids -> (texts, dim) at unit length, on the CPU."""
        return self._finite(lambda encoder, batch: encoder._run(encoder.text, batch), tokens)["embedding"]

    def load(self) -> "Pretrained":
        """The library's own model."""
        return load_named(self.name, self.size, self.revision)

    def _run(self, tower: Any, batch: Tensor, *arguments: Any) -> Features:
        """All that touches the device happens in one turn. A batch that does not fit in its memory is halved."""
        runtime = self.runtime
        try:
            with runtime.turn(), torch.no_grad(), runtime.autocast():
                return {name: value.cpu() for name, value in tower(batch.to(runtime.device), *arguments).items()}
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
        if len(batch) == 1:
            raise TraitshotError(f"{runtime.device} has too little free memory for {self.name!r}. Use device=cpu.")
        return joined([self._run(tower, half, *arguments) for half in batch.chunk(2)])

    def _finite(self, run: Callable[["Encoder", Tensor], Features], batch: Tensor) -> Features:
        """`run(self, batch)`. Rows that overflow in fp16 are computed again in fp32."""
        features = run(self, batch)
        spoilt = ~torch.stack([value.flatten(1).sum(1) for value in features.values()]).isfinite().all(0)
        if not spoilt.any():
            return features
        if self.runtime.dtype != torch.float16:
            raise TraitshotError(f"{self.name!r} {NOT_FINITE}")
        for name, value in self._in_fp32._finite(run, batch[spoilt]).items():
            features[name][spoilt] = value
        return features

    @cached_property
    def _in_fp32(self) -> "Encoder":
        logger.info(f"{self.name!r} overflows in fp16, so fp32 takes over there. precision=bf16 may be faster.")
        return type(self)(self.name, replace(self.runtime, dtype=torch.float32), self.size, self.revision)

    @property
    def _in_int8(self) -> bool:
        return self.runtime.int8 and self.spec.isotropic

    def _tower(self, side: str) -> Any:
        if side not in self._towers:
            spec = self.spec
            with LOADING:
                if side not in self._towers:
                    tower = self._loader.tower(side, spec)
                    with self.runtime.turn():
                        self._towers[side] = tower._replace(network=tower.network.to(self.runtime.device))
        return self._towers[side]

    @cached_property
    def _loader(self) -> Loader:
        return Loader(self.name, self.load, key_of(*self._identity()), self.runtime)

    def _identity(self) -> list[Any]:
        folder = local_folder(self.name)
        files = [(str(file.resolve()), file.stat().st_mtime_ns) for file in sorted(folder.iterdir())] if folder else []
        return [RECIPE, self.name, files, *([[self.size, self.revision]] if self.size or self.revision else [])]


@lru_cache(maxsize=6)
def encoder_named(name: str, runtime: Runtime, size: int | None = None, revision: str | None = None) -> Encoder:
    """One encoder a process, so that cross-validation and repeated predictions load its weights once."""
    return Encoder(name, runtime, size, revision)


def backbone_of(settings: Settings) -> Encoder:
    return encoder_named(settings.backbone, Runtime.of(settings), None)
