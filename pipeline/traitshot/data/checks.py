"""Decoding every image once, to learn whether it is readable and which picture it holds."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import PIL
import pillow_heif
from PIL import Image

from traitshot.core.console import progress
from traitshot.core.store import Store, key_of
from traitshot.data.colours import WHITE, backdrop_for, opaque_strips
from traitshot.data.decoders import MAX_PIXELS
from traitshot.data.images import UnreadableImage, decoded, digest_of, reason_for
from traitshot.data.thumbnails import store_thumbnail, thumbnail_of

# What decides a check, besides the file and the decoder's number.
LIBRARIES = (PIL.__version__, pillow_heif.__version__, MAX_PIXELS)
MAX_THREADS = 8
BATCH = 1024
SLOW_TO_DECODE = 1_000_000  # pixels; such a photo gets its thumbnail now, and not from a second decoding


class ImageCheck(NamedTuple):
    """`digest` names the file's bytes and `picture` is its pixel hash. `problem` is "" if it is readable."""

    digest: str
    picture: str
    problem: str


def check_images(paths: Sequence[str], read: Callable[[str], bytes], decoder: int = 2) -> list[ImageCheck]:
    """A check for each path, in order. Bytes that were checked before are not decoded again.

    Decoder 1 gives the pixel hashes that models of release 0.1.0 hold.
    """
    store = Store("image-checks")
    checks = []
    threads = min(MAX_THREADS, os.cpu_count() or 1)
    with ThreadPoolExecutor(threads) as pool, progress("Checking images", len(paths), "image") as bar:
        for start in range(0, len(paths), BATCH):  # a million pending futures would take gigabytes
            for check in pool.map(lambda path: _check(path, read, store, decoder), paths[start : start + BATCH]):
                checks.append(check)
                bar.update()
    return checks


def _check(path: str, read: Callable[[str], bytes], store: Store, decoder: int) -> ImageCheck:
    try:
        content = read(path)
    except (OSError, ValueError) as error:
        return ImageCheck("", "", reason_for(error))
    digest = digest_of(content)
    key = key_of((decoder, *LIBRARIES), digest)
    if known := store.get(key):
        return ImageCheck(*json.loads(known))
    try:
        with decoded(content, decoder=decoder) as image:
            check = ImageCheck(digest, _pixel_hash(image, WHITE if decoder == 1 else backdrop_for(image)), "")
            thumbnail = thumbnail_of(image) if decoder > 1 and image.width * image.height > SLOW_TO_DECODE else None
    except UnreadableImage as error:
        check, thumbnail = ImageCheck(digest, "", str(error)), None
    if thumbnail:
        store_thumbnail(check.picture, thumbnail)
    store.put(key, json.dumps(check).encode())
    return check


def _pixel_hash(image: Image.Image, backdrop: int) -> str:
    """A hash of the size and the RGB pixels. It ignores the colour profile, which a copy has often lost."""
    hashed = hashlib.sha256(repr(image.size).encode())
    for strip in opaque_strips(image, backdrop):
        hashed.update((strip if strip.mode == "RGB" else strip.convert("RGB")).tobytes())
    return hashed.hexdigest()
