"""Overlapping tiles of a photo, and their patches' features. Memory does not grow with the number of tiles."""

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import safetensors.torch
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.console import progress
from traitshot.core.errors import TraitshotError
from traitshot.core.features import Features
from traitshot.core.store import Store, key_of
from traitshot.data.marks import upright_shape
from traitshot.data.memory import MemoryBudget
from traitshot.data.views import Preprocessing
from traitshot.encoders.encoder import Encoder
from traitshot.encoders.extraction import ACCELERATOR_BATCH, CPU_BATCH, Reader
from traitshot.encoders.spreading import spread
from traitshot.patches.scale import Scale

Result = TypeVar("Result")

OVERLAP = 2  # patches that neighbouring tiles share
SQUEEZE = 2  # patches that a side may lose to save a row of tiles
MOST_HELD_PIXELS = 150_000_000
HELD_PIXELS = MemoryBudget(MOST_HELD_PIXELS)


class Axis(NamedTuple):
    """One side of a scaled photo, in patches: where each tile `starts`, and each patch's `tile` and `place` in it."""

    starts: Tensor
    tile: Tensor
    place: Tensor

    @classmethod
    def of(cls, length: float, across: int) -> "Axis":
        """A patch belongs to a tile that also holds its neighbours. A tile is `across` patches wide."""
        stride = across - OVERLAP
        tiles = max(1, -(-(round(length) - OVERLAP - SQUEEZE) // stride))
        patches = torch.arange(min(max(round(length), across), tiles * stride + OVERLAP))
        starts = (torch.arange(tiles) * stride).clamp_max(len(patches) - across)
        tile = ((patches - OVERLAP // 2) // stride).clamp(0, tiles - 1)
        return cls(starts, tile, patches - starts[tile])


class Tiler(NamedTuple):
    """Tiles have the encoder's own size. Of `preprocessing`, only the way of decoding is used."""

    encoder: Encoder
    scale: Scale
    preprocessing: Preprocessing

    @property
    def blocks(self) -> list[str]:
        """A quarter, a half and three quarters of the way in: the last blocks keep little of fine detail."""
        blocks = self.encoder.spec.blocks
        return [blocks[max(0, len(blocks) * quarter // 4 - 1)] for quarter in (1, 2, 3)]

    @property
    def size(self) -> int:
        return self.encoder.spec.preprocessing.size

    @property
    def across(self) -> int:
        return patches_across(self.encoder)

    def each(self, work: Callable[[int, str, Reader], Result], paths: Sequence[str], read: Reader) -> Iterator[Result]:
        """`work(row, path, read)` for each photo in order, on all cores."""
        with progress("Reading patches", len(paths), "image") as bar:
            for result in spread(partial(_call, work, read), list(enumerate(paths)), self.encoder.runtime):
                bar.update(1)
                yield result

    @contextmanager
    def tiled(self, content: bytes) -> Iterator["Tiled"]:
        """Large photos take turns."""
        width, height, _ = upright_shape(content)
        zoom = self.scale.zoom_for(width, height)
        columns, rows = (Axis.of(side * zoom * self.across / self.size, self.across) for side in (width, height))
        with HELD_PIXELS.reserved(min(width * height, MOST_HELD_PIXELS)):
            image = self.preprocessing.load(content, 2 * max(self.size, math.ceil(min(width, height) * zoom)))
            yield Tiled(self, image, width, height, rows, columns)


class Tiled(NamedTuple):
    """`width` and `height` are the upright photo's, of which `image` may be a reduced copy."""

    tiler: Tiler
    image: Image.Image
    width: int
    height: int
    rows: Axis
    columns: Axis

    @property
    def tiles(self) -> int:
        return len(self.rows.starts) * len(self.columns.starts)

    @property
    def grid(self) -> Tensor:
        """The photo's patches as (rows, columns) of their numbers among those of all its tiles."""
        rows, columns, across = self.rows, self.columns, self.tiler.across
        tile = rows.tile[:, None] * len(columns.starts) + columns.tile
        return (tile * across + rows.place[:, None]) * across + columns.place

    def features(self, tiles: Tensor, keep: bool) -> Iterator[Tensor]:
        """Batches of (tiles, across, across, dim). Without `keep`, the store is only read."""
        encoder, blocks, store = self.tiler.encoder, self.tiler.blocks, Store("tiles")
        size = CPU_BATCH if encoder.runtime.device.type == "cpu" else ACCELERATOR_BATCH
        for batch in tiles.tensor_split(-(-len(tiles) // size)):
            pixels = np.stack([self._pixels(tile) for tile in batch.tolist()])
            keys = [key_of(encoder.image_key, blocks, hashlib.sha256(own).hexdigest()) for own in pixels]
            found = [safetensors.torch.load(entry) if (entry := store.get(key)) else {} for key in keys]
            if missing := [row for row, own in enumerate(found) if not own]:
                fresh = encoder.encode(torch.from_numpy(pixels[missing]), blocks)
                for place, row in enumerate(missing):
                    found[row] = {name: value[place].contiguous() for name, value in fresh.items()}
                    if keep:
                        store.put(keys[row], safetensors.torch.save(found[row]))
            yield patch_features({name: torch.stack([own[name] for own in found]) for name in blocks}, blocks)

    def _pixels(self, tile: int) -> np.ndarray:
        row, column = divmod(tile, len(self.columns.starts))
        x, y, across = int(self.columns.starts[column]), int(self.rows.starts[row]), self.tiler.across
        box = np.array([x, y, x + across, y + across]) * np.tile(self.image.size, 2)
        box = box / np.tile([len(self.columns.tile), len(self.rows.tile)], 2)
        return np.asarray(self.image.resize((self.tiler.size,) * 2, Image.Resampling.BICUBIC, tuple(box)))


def patch_features(outputs: Features, blocks: Sequence[str]) -> Tensor:
    """The blocks' (tiles, patches, width) tokens, standardised and side by side, as (tiles, across, across, dim)."""
    joined = torch.cat([F.layer_norm(outputs[name].float(), outputs[name].shape[-1:]) for name in blocks], -1)
    return joined.unflatten(1, (math.isqrt(joined.shape[1]), -1))


def smoothed(tiles: Tensor) -> Tensor:
    """Each of (tiles, across, across, ...) patches, half and half with the mean of the nine around it."""
    return (tiles + F.avg_pool2d(tiles.movedim(3, 1), 3, 1, 1, count_include_pad=False).movedim(1, 3)) / 2


def patches_across(encoder: Encoder) -> int:
    spec = encoder.spec
    tokens = spec.shapes[spec.blocks[0]][0] if spec.isotropic else 0
    if (across := math.isqrt(tokens)) ** 2 != tokens or across <= OVERLAP:
        raise TraitshotError(f"patches.encoder: {encoder.name!r} is no plain vision transformer. Use one, as DINOv2.")
    return across


def _call(work: Callable[[int, str, Reader], Result], read: Reader, photo: tuple[int, str]) -> Result:
    return work(*photo, read)
