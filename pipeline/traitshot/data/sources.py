"""Images as a Python caller gives them: paths, folders, PIL images, arrays or bytes."""

import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from traitshot.core.errors import TraitshotError
from traitshot.data.images import find_images, load_image


class Sources:
    """Gives each image a `path`, and reads it as a file's bytes. One in memory is called `<image N>`."""

    def __init__(self, images: Any, *, folders: bool = True) -> None:
        self.paths: list[str] = []
        self._in_memory: dict[str, Any] = {}
        self._start = Path.cwd()  # another process may read them
        for image in [images] if _is_one_image(images) else _many(images):
            if not isinstance(image, str | os.PathLike):
                self.paths.append(f"<image {len(self.paths)}>")
                self._in_memory[self.paths[-1]] = image
            elif folders and Path(image).expanduser().is_dir():
                self.paths += map(str, find_images(Path(image).expanduser()))
            else:
                self.paths.append(os.path.expanduser(image))  # noqa: PTH111 (Path would also tidy the spelling)

    def read(self, path: str) -> bytes:
        image = self._in_memory.get(path)
        if image is None:
            return (self._start / path).read_bytes()
        if isinstance(image, bytes):
            return image
        buffer = io.BytesIO()
        load_image(image).save(buffer, "BMP")
        return buffer.getvalue()


def _is_one_image(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        is_pixels = value.dtype.kind in "biuf"
        if is_pixels and value.ndim == 3 and value.shape[0] == 3 and value.shape[-1] > 4:
            raise TraitshotError(
                f"An array of shape {value.shape} may be one image or three. Put channels last, or give a list."
            )
        return is_pixels and (value.ndim == 2 or (value.ndim == 3 and value.shape[-1] <= 4))
    return isinstance(value, str | os.PathLike | bytes | Image.Image)


def _many(values: Any) -> list[Any]:
    if getattr(values, "ndim", 1) == 2 and values.shape[1] == 1:  # a column of paths, as scikit-learn passes it
        values = np.asarray(values)[:, 0]
    items = list(values) if isinstance(values, Iterable) and not hasattr(values, "columns") else [values]
    for item in items:
        if not isinstance(item, str | os.PathLike | bytes | Image.Image | np.ndarray):
            raise TraitshotError(f"A {type(item).__name__} is not an image. Give paths, PIL images or arrays.")
    return items
