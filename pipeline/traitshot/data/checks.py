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
from traitshot.data.images import MAX_PIXELS, UnreadableImage, digest_of, load_image, reason_for

# What decides a verdict, besides the file. Raise the first number when `load_image` changes its results.
DECODER = (1, PIL.__version__, pillow_heif.__version__, MAX_PIXELS)
MAX_THREADS = 8
BATCH = 1024
STRIP_ROWS = 512


class Verdict(NamedTuple):
    """`digest` names the file's bytes and `picture` its decoded pixels. `problem` is "" if it is readable."""

    digest: str
    picture: str
    problem: str


def check_images(paths: Sequence[str], read: Callable[[str], bytes]) -> list[Verdict]:
    """A verdict for each path, in order. Bytes that were checked before are not decoded again."""
    store = Store("image-checks")
    verdicts = []
    threads = min(MAX_THREADS, os.cpu_count() or 1)
    with ThreadPoolExecutor(threads) as pool, progress("Checking images", len(paths), "image") as bar:
        for start in range(0, len(paths), BATCH):  # a million pending futures would take gigabytes
            for verdict in pool.map(lambda path: _check(path, read, store), paths[start : start + BATCH]):
                verdicts.append(verdict)
                bar.update()
    return verdicts


def _check(path: str, read: Callable[[str], bytes], store: Store) -> Verdict:
    try:
        content = read(path)
    except (OSError, ValueError) as error:
        return Verdict("", "", reason_for(error))
    digest = digest_of(content)
    key = key_of(DECODER, digest)
    if known := store.get(key):
        return Verdict(*json.loads(known))
    try:
        verdict = Verdict(digest, _pixel_hash(load_image(content)), "")
    except UnreadableImage as error:
        verdict = Verdict(digest, "", str(error))
    store.put(key, json.dumps(verdict).encode())
    return verdict


def _pixel_hash(image: Image.Image) -> str:
    """A hash of the size and the pixels, taken in strips so that a large photo is not copied whole."""
    hashed = hashlib.sha256(repr(image.size).encode())
    for top in range(0, image.height, STRIP_ROWS):
        hashed.update(image.crop((0, top, image.width, min(top + STRIP_ROWS, image.height))).tobytes())
    return hashed.hexdigest()
