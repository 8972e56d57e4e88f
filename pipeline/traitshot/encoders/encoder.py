"""Encoders by name, whose weights are loaded only once there is something to encode."""

import json
import re
import threading
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import torch

from traitshot.config.settings import Settings
from traitshot.core.errors import TraitshotError
from traitshot.core.store import Store, key_of
from traitshot.data.views import Framing
from traitshot.encoders.runtime import Runtime
from traitshot.encoders.tower import Features, Tower, joined
from traitshot.encoders.towers.assembly import keep_tower, kept_tower
from traitshot.encoders.towers.pixels import PIXELS, PixelTower

RECIPE = 3
"""Part of the store's keys. Raise it when a change to loading, views or towers alters the features."""


class Card(NamedTuple):
    """What the store's keys need to know of an encoder. It is remembered, so that a hit loads nothing."""

    weights: str
    framing: Framing | None


class Encoder:
    """A CLIP backbone or, with `image_only`, a hub model. Threads may share one."""

    def __init__(self, name: str, runtime: Runtime, *, image_only: bool = False) -> None:
        self.name, self.runtime, self.image_only = name, runtime, image_only
        self._towers: dict[str, Any] = {}
        self._lock = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        """Another process gets the name and the card, and loads the towers itself."""
        return vars(self) | {"_towers": {}, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    @cached_property
    def card(self) -> Card:
        remembered = Store("encoders").get(self._card_key())
        if remembered is None:
            return self._load()
        weights, framing = json.loads(remembered)
        return Card(weights, framing and Framing(*framing))

    @property
    def image(self) -> Tower:
        return self._tower("image")

    @property
    def text(self) -> Any:
        """A backbone's `TextTower`, or what stands for one."""
        return self._tower("text")

    def encode(self, pixels: torch.Tensor) -> Features:
        """(images, size, size, 3) bytes -> features on the CPU, in the half precision that they are kept in."""
        tower, device = self.image, self.runtime.device
        # Processor cores work side by side. An accelerator takes one batch at a time.
        turn = threading.RLock() if device.type == "cpu" else self._lock
        with turn, suppress(torch.OutOfMemoryError), torch.no_grad(), self.runtime.autocast():
            return {name: value.half().cpu() for name, value in tower(pixels.to(device)).items()}
        if len(pixels) == 1:
            raise TraitshotError(f"{device} has too little free memory for {self.name!r}. Use device=cpu.")
        return joined([self.encode(half) for half in pixels.chunk(2)])

    def _tower(self, side: str) -> Any:
        with self._lock:
            card = self.card
            if side not in self._towers and (kept := kept_tower(self._tower_key(card, side))) is not None:
                self._towers[side] = kept.to(self.runtime.device)
            if side not in self._towers and self._load() != card:
                raise TraitshotError(f"The weights of {self.name!r} have changed since their last use. Run again.")
            return self._towers[side]

    def _load(self) -> Card:
        """Get the towers from their library, and leave them and their card in the store."""
        towers: dict[str, Any] = {}
        if size := re.fullmatch(rf"{PIXELS}:(\d+)", self.name):
            towers["image"], card = PixelTower(int(size[1])), Card(self.name, None)
        elif self.image_only:
            from traitshot.encoders.libraries.hub import load_hub_model

            towers["image"], weights = load_hub_model(self.name)
            card = Card(weights, None)
        else:
            from traitshot.encoders.libraries.clip import load_clip

            towers["image"], towers["text"], framing, weights = load_clip(self.name)
            card = Card(weights, framing)
        for side, tower in towers.items():
            self.runtime.place(tower)
            keep_tower(self._tower_key(card, side), tower)
        Store("encoders").put(self._card_key(), json.dumps(card).encode())
        if self.__dict__.get("card", card) == card:
            self._towers = towers
        return card

    def _tower_key(self, card: Card, side: str) -> str:
        return key_of(RECIPE, self._card_key(), card.weights, side, str(self.runtime.dtype))

    def _card_key(self) -> str:
        folder = Path(self.name.removeprefix("local-dir:"))
        files = sorted(folder.iterdir()) if folder.is_dir() else []
        return key_of(self.name, self.image_only, [(str(f.resolve()), f.stat().st_mtime_ns) for f in files])


@lru_cache(maxsize=4)
def encoder_named(name: str, runtime: Runtime, image_only: bool) -> Encoder:
    """One encoder a process, so that cross-validation and repeated predictions load its weights once."""
    return Encoder(name, runtime, image_only=image_only)


def backbone_of(settings: Settings) -> Encoder:
    return encoder_named(settings.backbone, Runtime.of(settings), False)
