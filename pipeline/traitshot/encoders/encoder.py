"""Encoders by name, whose weights are loaded only once there is something to encode."""

import json
import re
import threading
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import torch

from traitshot.config.settings import Settings
from traitshot.core.errors import TraitshotError
from traitshot.core.store import Store, key_of
from traitshot.data.views import Framing
from traitshot.encoders.attention import BlockedAttention
from traitshot.encoders.pixels import PIXELS, PixelTower
from traitshot.encoders.runtime import Runtime
from traitshot.encoders.tower import Features, Tower, joined
from traitshot.encoders.transformer import TextTower


class Card(NamedTuple):
    """What the store's keys need to know of an encoder. It is remembered, so that a hit loads nothing."""

    weights: str
    framing: Framing | None


class Towers(NamedTuple):
    image: Tower
    text: TextTower | None
    card: Card


class Encoder:
    """A CLIP backbone or, with `image_only`, a hub model. Threads may share one."""

    def __init__(self, name: str, runtime: Runtime, *, image_only: bool = False) -> None:
        self.name, self.runtime, self.image_only = name, runtime, image_only
        self._towers: Towers | None = None
        self._lock = threading.RLock()

    @cached_property
    def card(self) -> Card:
        remembered = Store("encoders").get(self._card_key())
        if remembered is None:
            return self.towers.card
        weights, framing = json.loads(remembered)
        return Card(weights, framing and Framing(*framing))

    @property
    def towers(self) -> Towers:
        with self._lock:
            if self._towers is None:
                self._towers = self._load()
        return self._towers

    def encode(self, pixels: torch.Tensor) -> Features:
        """(images, size, size, 3) bytes -> features on the CPU, in the half precision that they are kept in."""
        tower, device = self.towers.image, self.runtime.device
        # Processor cores work side by side. An accelerator takes one batch at a time.
        turn = threading.RLock() if device.type == "cpu" else self._lock
        with turn, suppress(torch.OutOfMemoryError), torch.no_grad(), self.runtime.autocast(), BlockedAttention():
            return {name: value.half().cpu() for name, value in tower(pixels.to(device)).items()}
        if len(pixels) == 1:
            raise TraitshotError(f"{device} has too little free memory for {self.name!r}. Use device=cpu.")
        return joined([self.encode(half) for half in pixels.chunk(2)])

    def _load(self) -> Towers:
        if size := re.fullmatch(rf"{PIXELS}:(\d+)", self.name):
            towers = Towers(PixelTower(int(size[1])), None, Card(self.name, None))
        elif self.image_only:
            from traitshot.encoders.hub import load_hub_model

            image, weights = load_hub_model(self.name)
            towers = Towers(image, None, Card(weights, None))
        else:
            from traitshot.encoders.clip import load_clip

            clip = load_clip(self.name)
            self.runtime.place(clip.text, clip.text.trunk)
            towers = Towers(clip.image, clip.text, Card(clip.weights, clip.framing))
        self.runtime.place(towers.image, towers.image.trunk)
        Store("encoders").put(self._card_key(), json.dumps(towers.card).encode())
        if self.__dict__.get("card", towers.card) != towers.card:
            raise TraitshotError(f"The weights of {self.name!r} have changed since their last use. Run again.")
        return towers

    def _card_key(self) -> str:
        folder = Path(self.name.removeprefix("local-dir:"))
        files = sorted(folder.iterdir()) if folder.is_dir() else []
        return key_of(self.name, self.image_only, [(str(f.resolve()), f.stat().st_mtime_ns) for f in files])


@lru_cache(maxsize=4)
def encoder_named(name: str, runtime: Runtime, image_only: bool) -> Encoder:
    """One encoder a process, so that cross-validation and repeated predictions load its weights once."""
    return Encoder(name, runtime, image_only=image_only)


def backbone_of(settings: Settings) -> Encoder:
    return encoder_named(settings.backbone, Runtime.choose(settings.device, settings.precision), False)
