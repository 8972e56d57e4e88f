"""Images as a Python caller gives them: paths, folders, PIL images, arrays, tensors, bytes or streams."""

import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from traitshot.core.errors import TraitshotError, some
from traitshot.data.archives import on_disk
from traitshot.data.colours import opaque_mode
from traitshot.data.decoders import DECODER, GUESSED_RANGE
from traitshot.data.images import decoded, find_images, read_image_file

ONE_IMAGE = str | os.PathLike | bytes | Image.Image


class Sources:
    """Gives each image a `path`, and reads it as a file's bytes. One in memory is called `<image N>`.

    `decoder` is that of the model which will see the images. It decides how arrays of deep samples are scaled.
    """

    def __init__(self, images: Any, *, folders: bool = True, decoder: int = DECODER) -> None:
        self.paths: list[str] = []
        self._in_memory: dict[str, Any] = {}
        self._start = Path.cwd()  # another process may read them
        self._decoder = decoder
        images = _plain(images)
        for image in [images] if _is_one_image(images) else _many(images):
            if not isinstance(image, str | os.PathLike):
                self.paths.append(f"<image {len(self.paths)}>")
                self._in_memory[self.paths[-1]] = image
            elif folders and (folder := on_disk(given := Path(image).expanduser())).is_dir():
                self.paths += (str(given / file.relative_to(folder)) for file in find_images(folder))
            else:
                self.paths.append(os.path.expanduser(image))  # noqa: PTH111 (Path would also tidy the spelling)

    @classmethod
    def found_in(cls, paths: list[Path]) -> "Sources":
        """The files and folders of a command line, which must exist and hold an image."""
        if missing := [path for path in paths if not path.exists()]:
            raise TraitshotError(f"There is no file or folder {some(missing)}.")
        if not (sources := cls(paths)).paths:
            raise TraitshotError(f"There are no images in {some(paths)}.")
        return sources

    def read(self, path: str) -> bytes:
        source = self._in_memory.get(path)
        if source is None:
            return read_image_file(on_disk(self._start / path))
        if isinstance(source, bytes):
            return source
        file = io.BytesIO()
        with decoded(source, decoder=self._decoder) as image:
            if GUESSED_RANGE in image.info:  # the model has a range of its own for these
                return _deep_tiff(source)
            mode = "RGBA" if image.has_transparency_data else opaque_mode(image)
            image.convert(mode).save(file, "TIFF", compression="raw", icc_profile=image.info.get("icc_profile"))
        return file.getvalue()


def _deep_tiff(source: np.ndarray | Image.Image) -> bytes:
    from tifffile import imwrite

    profile = source.info.get("icc_profile") if isinstance(source, Image.Image) else None
    samples = np.atleast_3d(np.asarray(ImageOps.exif_transpose(source) if isinstance(source, Image.Image) else source))
    channels, file = samples.shape[2], io.BytesIO()
    imwrite(
        file,
        samples[..., 0] if channels == 1 else samples,
        photometric="rgb" if channels > 2 else "minisblack",
        extrasamples=None if channels % 2 else ["unassalpha"],
        iccprofile=profile,
    )
    return file.getvalue()


def _plain(value: Any) -> Any:
    """A stream or a buffer as bytes, and a tensor as an array with its channels last."""
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if hasattr(value, "read"):
        if isinstance(value, io.TextIOBase):
            raise TraitshotError("A file that was opened as text is not an image. Open it with the mode 'rb'.")
        if getattr(value, "closed", False):
            raise TraitshotError("This file is closed. Give its path, or keep it open during the call.")
        if hasattr(value, "seekable") and value.seekable():
            value.seek(0)  # it may just have been written, or read by an earlier call
        return value.read()
    if hasattr(value, "detach"):
        pixels = (value.float() if value.is_floating_point() else value).numpy(force=True)
        channels_first = pixels.ndim >= 3 and pixels.shape[-3] <= 4 < pixels.shape[-1]
        return np.moveaxis(pixels, -3, -1) if channels_first else pixels
    return value


def _is_one_image(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        is_pixels = value.dtype.kind in "biuf"
        if is_pixels and value.ndim == 3 and value.shape[0] == 3 and value.shape[-1] > 4:
            raise TraitshotError(
                f"An array of shape {value.shape} may be one image or three. Put channels last, or give a list."
            )
        return is_pixels and (value.ndim == 2 or (value.ndim == 3 and value.shape[-1] <= 4))
    return isinstance(value, ONE_IMAGE)


def _many(values: Any) -> list[Any]:
    if getattr(values, "ndim", 1) == 2 and values.shape[1] == 1:  # a column of paths, as scikit-learn passes it
        values = np.asarray(values)[:, 0]
    items = list(map(_plain, values)) if isinstance(values, Iterable) and not hasattr(values, "columns") else [values]
    for item in items:
        if not isinstance(item, ONE_IMAGE | np.ndarray):
            raise TraitshotError(
                f"A {type(item).__name__} is not an image. Give paths, PIL images, arrays, tensors, bytes or streams."
            )
    return items
