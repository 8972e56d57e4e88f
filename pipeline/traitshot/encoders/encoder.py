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
from traitshot.core.errors import TraitshotError, is_out_of_memory
from traitshot.core.store import Store, key_of
from traitshot.data.views import Framing
from traitshot.encoders.features import Features, joined
from traitshot.encoders.runtime import Runtime
from traitshot.encoders.towers.assembly import keep_tower, kept_tower
from traitshot.encoders.towers.base import Tower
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
        self._loaded: dict[str, Any] = {}  # from the library, and not yet on the device
        self._lock = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        """Another process gets the name and the card, and loads the towers itself."""
        return vars(self) | {"_towers": {}, "_loaded": {}, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    @cached_property
    def card(self) -> Card:
        remembered = Store("encoders").get(self._card_key())
        if remembered is None:
            return self._load()
        weights, framing = json.loads(remembered)
        return Card(weights, framing and Framing(*framing))

    @cached_property
    def key(self) -> str:
        """Everything about the encoder that decides its results."""
        return key_of(self._card_key(), self.card.weights, str(self.runtime.dtype))

    @property
    def image(self) -> Tower:
        return self._tower("image")

    @property
    def text(self) -> Any:
        """A backbone's `TextTower`, or what stands for one."""
        return self._tower("text")

    def encode(self, pixels: torch.Tensor) -> Features:
        """(images, size, size, 3) bytes -> features on the CPU, in the half precision that they are kept in."""
        try:
            return self._encode_batch(pixels)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
        if len(pixels) == 1:
            raise TraitshotError(f"{self.runtime.device} has too little free memory for {self.name!r}. Use device=cpu.")
        return joined([self.encode(half) for half in pixels.chunk(2)])

    def _encode_batch(self, pixels: torch.Tensor) -> Features:
        tower, runtime = self.image, self.runtime
        with runtime.turn(), torch.no_grad(), runtime.autocast():
            return {name: value.half().cpu() for name, value in tower(pixels.to(runtime.device)).items()}

    def _tower(self, side: str) -> Any:
        with self._lock:
            if side not in self._towers:
                card = self.card
                tower = self._loaded.pop(side, None) or kept_tower(self._tower_key(card, side))
                if tower is None and self._load() != card:
                    raise TraitshotError(f"The weights of {self.name!r} have changed since their last use. Run again.")
                with self.runtime.turn():
                    self._towers[side] = (tower or self._loaded.pop(side)).to(self.runtime.device)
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
        for tower in towers.values():
            self.runtime.cast(tower)
        with suppress(TraitshotError):  # predicting must work where the store cannot be written
            Store("encoders").put(self._card_key(), json.dumps(card).encode())
            for side, tower in towers.items():
                keep_tower(self._tower_key(card, side), tower)
        self._loaded = towers if vars(self).get("card", card) == card else {}
        return card

    def _tower_key(self, card: Card, side: str) -> str:
        return key_of(self._card_key(), card.weights, side, str(self.runtime.dtype))

    def _card_key(self) -> str:
        folder = Path(self.name.removeprefix("local-dir:"))
        files = sorted(folder.iterdir()) if folder.is_dir() and (self.image_only or ":" in self.name) else []
        return key_of(RECIPE, self.name, self.image_only, [(str(f.resolve()), f.stat().st_mtime_ns) for f in files])


@lru_cache(maxsize=4)
def encoder_named(name: str, runtime: Runtime, image_only: bool) -> Encoder:
    """One encoder a process, so that cross-validation and repeated predictions load its weights once."""
    return Encoder(name, runtime, image_only=image_only)


def backbone_of(settings: Settings) -> Encoder:
    return encoder_named(settings.backbone, Runtime.of(settings), False)
