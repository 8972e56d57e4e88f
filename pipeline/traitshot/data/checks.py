"""Checking each image once, to learn whether it is readable and what its pixel hash is."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import PIL
import pillow_heif

from traitshot.core.console import progress
from traitshot.core.store import Store, key_of
from traitshot.data.colours import STRIP_ROWS, WHITE, backdrop_for, opaque_strips
from traitshot.data.decoders import DECODER, MAX_PIXELS, earliest_decoder
from traitshot.data.images import DECODING, UnreadableImage, decoded, digest_of, reason_for
from traitshot.data.jpeg import Jpeg, large_jpeg
from traitshot.data.near_copies.signatures import signature_key, signature_of, signature_store
from traitshot.data.thumbnails import store_thumbnail, thumbnail_of, thumbnail_of_array

# What decides a check, besides the file and the decoder's number.
LIBRARIES = (PIL.__version__, pillow_heif.__version__, MAX_PIXELS)
THREADS = min(8, os.cpu_count() or 1)
BATCH = 1024
SLOW_TO_DECODE = (
    1_000_000  # pixels; such a photo gets its thumbnail and its signature now, and not from a second decoding
)

Result = TypeVar("Result")


class ImageCheck(NamedTuple):
    """`digest` names the file's bytes and `picture` is its pixel hash. `problem` is "" if it is readable."""

    digest: str
    picture: str
    problem: str


def check_images(paths: Sequence[str], read: Callable[[str], bytes], decoder: int = DECODER) -> list[ImageCheck]:
    """A check for each path, in order. Bytes that were checked before are not decoded again.

    An earlier `decoder` gives the pixel hashes that the models which were fitted with it hold.
    """
    return in_threads(partial(check_image, read=read, store=check_store(), decoder=decoder), paths)


@contextmanager
def checking_meanwhile(paths: Iterable[str], read: Callable[[str], bytes]) -> Iterator[None]:
    """Store as many of these images' checks as other threads can make while the block runs."""
    pool, store = ThreadPoolExecutor(THREADS), check_store()
    try:
        for path in paths:
            pool.submit(check_image, path, read, store)
        yield
    finally:
        pool.shutdown(cancel_futures=True)


def in_threads(check: Callable[[str], Result], paths: Sequence[str]) -> list[Result]:
    results = []
    with ThreadPoolExecutor(THREADS) as pool, progress("Checking images", len(paths), "image") as bar:
        for start in range(0, len(paths), BATCH):  # a million pending futures would take gigabytes
            for result in pool.map(check, paths[start : start + BATCH]):
                results.append(result)
                bar.update()
    return results


def check_store() -> Store:
    return Store("image-checks")


def check_image(path: str, read: Callable[[str], bytes], store: Store, decoder: int = DECODER) -> ImageCheck:
    try:
        content = read(path)
    except (OSError, ValueError) as error:
        return ImageCheck("", "", reason_for(error))
    return check_content(content, store, decoder)


def check_content(content: bytes, store: Store, decoder: int = DECODER) -> ImageCheck:
    digest = digest_of(content)
    key = key_of((earliest_decoder(content, decoder), *LIBRARIES), digest)
    if known := store.get(key):
        return ImageCheck(*json.loads(known))
    try:
        jpeg = large_jpeg(content)
        pixel_hash, thumbnail = _examine_jpeg(jpeg) if jpeg else _examine(content, digest, decoder)
        check = ImageCheck(digest, pixel_hash, "")
    except UnreadableImage as error:
        check, thumbnail = ImageCheck(digest, "", str(error)), None
    if thumbnail:
        store_thumbnail(check.picture, thumbnail)
    store.put(key, json.dumps(check).encode())
    return check


def _examine(content: bytes, digest: str, decoder: int) -> tuple[str, bytes | None]:
    with decoded(content, decoder=decoder) as image:
        strips = opaque_strips(image, WHITE if decoder == 1 else backdrop_for(image))
        rgb = ((strip if strip.mode == "RGB" else strip.convert("RGB")).tobytes() for strip in strips)
        is_slow = decoder > 1 and image.width * image.height > SLOW_TO_DECODE
        if is_slow and decoder == DECODER and image.format not in ("JPEG", "MPO"):  # these have a quicker way
            signature_store().put(signature_key(digest), signature_of(image))
        return _pixel_hash(image.size, rgb), thumbnail_of(image) if is_slow else None


def _examine_jpeg(jpeg: Jpeg) -> tuple[str, bytes]:
    with DECODING.reserved(3 * jpeg.pixels):
        pixels = jpeg.upright()
        height, width, _ = pixels.shape
        whole = pixels.view("V3")  # numpy turns a photo faster by whole pixels than by channels
        rows = height if pixels.flags.c_contiguous else STRIP_ROWS
        strips = (np.ascontiguousarray(whole[top : top + rows]).data for top in range(0, height, rows))
        return _pixel_hash((width, height), strips), thumbnail_of_array(pixels, jpeg.profile)


def _pixel_hash(size: tuple[int, int], strips: Iterable[bytes | memoryview]) -> str:
    """A hash of the size and the RGB pixels. It ignores the colour profile, which a copy has often lost."""
    hashed = hashlib.sha256(repr(size).encode())
    for strip in strips:
        hashed.update(strip)
    return hashed.hexdigest()
