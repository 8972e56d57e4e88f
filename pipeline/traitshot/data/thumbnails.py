"""Small pictures of photos. They stay in the store, so that a model can be shared without its photos."""

import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
from PIL import ImageOps

from traitshot.core.store import Store, key_of
from traitshot.data.images import load_image

SIDE = 112
PIXEL_HASH_DIGITS = 16
"""How much of a picture's hash a model records."""


def thumbnails(photos: pd.DataFrame, read: Callable[[str], bytes]) -> list[bytes]:
    """A square JPEG for each row's `path` and `picture`."""

    def one(path: str, picture: str) -> bytes:
        if (known := stored_thumbnail(picture)) is None:
            file = io.BytesIO()
            ImageOps.fit(load_image(read(path), SIDE), (SIDE, SIDE)).save(file, "JPEG", quality=80)
            Store("thumbnails").put(_key(picture), known := file.getvalue())
        return known

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(one, photos["path"], photos["picture"]))


def stored_thumbnail(picture: str) -> bytes | None:
    return Store("thumbnails").get(_key(picture))


def _key(picture: str) -> str:
    return key_of(SIDE, picture[:PIXEL_HASH_DIGITS])
