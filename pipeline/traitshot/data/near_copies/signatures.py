"""A photo's signature: its picture in grey, squeezed into a small square. Near-copies are found from these alone."""

from collections.abc import Callable

import numpy as np
from PIL import Image

from traitshot.core.store import Store, key_of
from traitshot.data.colours import as_shown, backdrop_for
from traitshot.data.decoders import DECODER
from traitshot.data.images import decoded

SIDE = 48
DECODED_SIDE = 3 * SIDE


def signature_of(image: Image.Image) -> bytes:
    shown = as_shown(image, backdrop_for(image), max(1, min(image.size) // DECODED_SIDE))
    return shown.convert("L").resize((SIDE, SIDE), Image.Resampling.BICUBIC).tobytes()


def signature_of_file(content: bytes) -> bytes:
    """A JPEG is decoded at a reduced scale."""
    with decoded(content, DECODED_SIDE) as image:
        return signature_of(image)


def stored_signature(digest: str, content: Callable[[], bytes], store: Store) -> bytes:
    if (known := store.get(signature_key(digest))) is None:
        store.put(signature_key(digest), known := signature_of_file(content()))
    return known


def signature_store() -> Store:
    return Store("signatures")


def signature_key(digest: str) -> str:
    return key_of(SIDE, DECODER, digest)


def stacked(signatures: list[bytes]) -> np.ndarray:
    """(photos, SIDE, SIDE) bytes."""
    return np.frombuffer(b"".join(signatures), np.uint8).reshape(-1, SIDE, SIDE)
