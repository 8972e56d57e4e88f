"""Encoders by name, whose weights are loaded only once there is something to encode."""

import copy
import json
import re
import threading
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import torch

from traitshot.config.settings import Settings
from traitshot.core.errors import TraitshotError, is_out_of_memory
from traitshot.core.features import Features, joined
from traitshot.core.store import Store, key_of
from traitshot.data.views import Preprocessing
from traitshot.encoders.runtime import Runtime
from traitshot.encoders.towers.assembly import keep_tower, kept_tower
from traitshot.encoders.towers.base import Tower
from traitshot.encoders.towers.pixels import PIXELS, PixelTower

RECIPE = 5
"""Part of the store's keys. Raise it when a change to loading, views or towers alters the features."""


class EncoderSpec(NamedTuple):
    """What the store's keys need to know of an encoder. It is remembered, so that a hit loads nothing."""

    weights: str
    preprocessing: Preprocessing | None
    logit_scale: float | None
    """The factor from cosines to logits, or None if the encoder reads no text."""
    shapes: dict[str, list[int]]
    """The shape of each of one image's features."""


class Encoder:
    """An image encoder, with its text side if it has one. Threads may share one."""

    def __init__(self, name: str, runtime: Runtime) -> None:
        self.name, self.runtime = name, runtime
        self.image_only = "/" in name and ":" not in name and not re.fullmatch(r"ViT-./\d+", name)
        self._towers: dict[str, Any] = {}
        self._loaded: dict[str, Any] = {}  # from the library, and not yet on the device
        self._lock = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        """Another process gets the name and the spec, and loads the towers itself."""
        return vars(self) | {"_towers": {}, "_loaded": {}, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    @cached_property
    def spec(self) -> EncoderSpec:
        remembered = Store("encoders").get(self._spec_key())
        if remembered is None:
            return self._load()
        weights, preprocessing, *rest = json.loads(remembered)
        return EncoderSpec(weights, preprocessing and Preprocessing(*preprocessing), *rest)

    @cached_property
    def key(self) -> str:
        """Everything about the encoder that decides its results."""
        return key_of(RECIPE, self.name, self._local_files(), self.spec.weights, str(self.runtime.dtype))

    @property
    def image(self) -> Tower:
        return self._tower("image")

    @property
    def text(self) -> Any:
        """A backbone's `TextTower`, or what stands for one."""
        return self._tower("text")

    def encode(self, pixels: torch.Tensor, patches: bool = True) -> Features:
        """(images, size, size, 3) bytes -> features on the CPU, in the half precision that they are kept in."""
        try:
            return {name: value for name, value in self._encode_batch(pixels).items() if patches or name != "patches"}
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
        if len(pixels) == 1:
            raise TraitshotError(f"{self.runtime.device} has too little free memory for {self.name!r}. Use device=cpu.")
        return joined([self.encode(half, patches) for half in pixels.chunk(2)])

    def _encode_batch(self, pixels: torch.Tensor) -> Features:
        tower, runtime = self.image, self.runtime
        with runtime.turn(), torch.no_grad(), runtime.autocast():
            return {name: value.half().cpu() for name, value in tower(pixels.to(runtime.device)).items()}

    def _tower(self, side: str) -> Any:
        with self._lock:
            if side not in self._towers:
                spec = self.spec
                tower = self._loaded.pop(side, None) or kept_tower(self._tower_key(spec, side))
                if tower is None and self._load() != spec:
                    raise TraitshotError(f"The weights of {self.name!r} have changed since their last use. Run again.")
                with self.runtime.turn():
                    self._towers[side] = (tower or self._loaded.pop(side)).to(self.runtime.device)
            return self._towers[side]

    def _load(self) -> EncoderSpec:
        """Get the towers from their library, and leave them and their spec in the store."""
        towers: dict[str, Any] = {}
        if size := re.fullmatch(rf"{PIXELS}:(\d+)", self.name):
            towers["image"], weights, preprocessing, scale = PixelTower(int(size[1])), self.name, None, None
        elif self.image_only:
            from traitshot.encoders.libraries.hub import load_hub_model

            (towers["image"], weights, preprocessing), scale = load_hub_model(self.name), None
        else:
            from traitshot.encoders.libraries.clip import load_clip

            towers["image"], towers["text"], preprocessing, weights, scale = load_clip(self.name)
        for tower in towers.values():
            self.runtime.cast(tower)
        with torch.no_grad(), torch.autocast("cpu", self.runtime.dtype, enabled=self.runtime.dtype != torch.float32):
            side = preprocessing.size if preprocessing else 1
            example = copy.deepcopy(towers["image"])(torch.zeros(1, side, side, 3))
        spec = EncoderSpec(weights, preprocessing, scale, {name: list(v.shape[1:]) for name, v in example.items()})
        with suppress(TraitshotError):  # predicting must work where the store cannot be written
            Store("encoders").put(self._spec_key(), json.dumps(spec).encode())
            for side, tower in towers.items():
                keep_tower(self._tower_key(spec, side), tower)
        self._loaded = towers if vars(self).get("spec", spec) == spec else {}
        return spec

    def _tower_key(self, spec: EncoderSpec, side: str) -> str:
        return key_of(self._spec_key(), spec.weights, side, str(self.runtime.dtype))

    def _spec_key(self) -> str:
        return key_of(RECIPE, self.name, self._local_files())

    def _local_files(self) -> list[tuple[str, int]]:
        folder = Path(self.name.removeprefix("local-dir:"))
        files = sorted(folder.iterdir()) if folder.is_dir() and (self.image_only or ":" in self.name) else []
        return [(str(file.resolve()), file.stat().st_mtime_ns) for file in files]


@lru_cache(maxsize=4)
def encoder_named(name: str, runtime: Runtime) -> Encoder:
    """One encoder a process, so that cross-validation and repeated predictions load its weights once."""
    return Encoder(name, runtime)


def backbone_of(settings: Settings) -> Encoder:
    return encoder_named(settings.backbone, Runtime.of(settings))
