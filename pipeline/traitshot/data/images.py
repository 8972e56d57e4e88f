"""Finding and reading image files, and the one loader that turns any of them into the RGB pixels a viewer shows."""

import hashlib
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from traitshot.core.errors import TraitshotError, first_line
from traitshot.data.colour_tags import tagged_profile
from traitshot.data.colours import WHITE, as_shown, backdrop_for, opaque_mode
from traitshot.data.decoders import (
    DECODER,
    FORMATS,
    MAX_BYTES,
    MAX_PIXELS,
    Decoder,
    Header,
    from_pillow,
    from_samples,
    read_header,
    starts_as_image,
)
from traitshot.data.depth import Range
from traitshot.data.memory import MemoryBudget

SUFFIXES = frozenset(suffix for suffixes in FORMATS.values() for suffix in suffixes)
SYSTEM_NAMES = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "Thumbs.db"})
DECODING = MemoryBudget(MAX_BYTES)
LARGE_FILE = 50_000_000
TOO_MANY_BYTES = f"larger than the limit of {MAX_BYTES / 10**9} GB"

# From the header, Pillow warns above this figure and refuses above twice it.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

# glibc gives blocks over 32 MB back at once. With smaller ones, every thread would keep its largest photo's memory.
Image.core.set_block_size(2**26)

Source = bytes | Path | Image.Image | np.ndarray


class UnreadableImage(TraitshotError):
    """An image that cannot be used. The message is only the reason, because the caller knows which image."""


def load_image(
    source: Source, at_least: int | None = None, *, decoder: int = DECODER, sample_range: Range | None = None
) -> Image.Image:
    """The picture in 8-bit sRGB, upright and opaque.

    With `at_least`, a large one is reduced to sides that are at least that long. An earlier `decoder` gives the
    pixels that older models were fitted on. `sample_range` is for deep integer samples that declare none.
    """
    with decoded(source, at_least, decoder=decoder, sample_range=sample_range) as image:
        if decoder == 1:
            image.info.pop("icc_profile", None)
            return as_shown(image, WHITE)
        return as_shown(image, backdrop_for(image), max(1, min(image.size) // at_least) if at_least else 1)


@contextmanager
def decoded(
    source: Source, at_least: int | None = None, *, decoder: int = DECODER, sample_range: Range | None = None
) -> Iterator[Image.Image]:
    """The upright 8-bit image, still with its transparency and profile. Its memory is reserved within the block."""
    how = Decoder(decoder, sample_range)
    try:
        source = read_image_file(source) if isinstance(source, Path) else source
        if isinstance(source, np.ndarray):
            header = Header(0, 0, partial(from_samples, source, how))
        elif isinstance(source, Image.Image):
            header = Header(0, 0, partial(from_pillow, source.copy(), how))
        else:
            header = read_header(source, at_least, how)
        if header.memory > MAX_BYTES:
            raise TraitshotError(f"{TOO_MANY_BYTES} once it is decoded")
        with DECODING.reserved(header.memory):
            image = header.decode()
            with suppress(Exception):  # damaged metadata does not spoil the pixels
                ImageOps.exif_transpose(image, in_place=True)
            if decoder > 1 and not image.info.get("icc_profile"):
                content = source if isinstance(source, bytes) else b""
                image.info["icc_profile"] = tagged_profile(image.info, content, opaque_mode(image) == "L")
            yield image
    except (MemoryError, ImportError):  # these say nothing about the image
        raise
    except Exception as error:  # decoders raise nearly every type on damaged input
        raise UnreadableImage(reason_for(error)) from error


def read_image_file(path: Path) -> bytes:
    """A file's bytes. One that is too large, or large and no image, is refused without being read."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise UnreadableImage("not a file")
    if status.st_size > MAX_BYTES:
        raise UnreadableImage(TOO_MANY_BYTES)
    if status.st_size > LARGE_FILE and not starts_as_image(path):
        raise UnreadableImage(reason_for(UnidentifiedImageError()))
    return path.read_bytes()


def reason_for(error: Exception) -> str:
    """Why an image could not be read, in a few words and without a path."""
    if isinstance(error, UnidentifiedImageError):
        return "not an image in a supported format"
    if isinstance(error, Image.DecompressionBombError):
        return f"larger than the limit of {MAX_PIXELS // 10**6} megapixels"
    if isinstance(error, TraitshotError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return f"damaged image: {first_line(error)}"


def digest_of(content: bytes) -> str:
    """An image's identity: the SHA-256 of its file."""
    return hashlib.sha256(content).hexdigest()


def find_images(folder: Path) -> list[Path]:
    """Every image file at any depth, sorted. Linked folders are followed, unless they lead back up."""
    return list(walk_images(folder))


def walk_images(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """`find_images`, one at a time. `above` holds the real locations of the folders already entered."""
    real = folder.resolve()
    if any(entered.is_relative_to(real) for entered in above):
        return
    try:
        entries = sorted((entry for entry in folder.iterdir() if not is_hidden(entry.name)), key=lambda e: e.name)
    except OSError as error:
        raise TraitshotError(f"Cannot list {folder}: {error.strerror}. Check the path and its permissions.") from error
    for entry in entries:
        if entry.is_dir():
            yield from walk_images(entry, above | {real})
        elif is_image_name(entry.name):
            yield entry


def is_image_name(name: str) -> bool:
    return name[name.rfind(".") :].lower() in SUFFIXES


def is_hidden(name: str) -> bool:
    """Hidden files, and what operating systems and office programs leave behind."""
    return name.startswith((".", "~$")) or name in SYSTEM_NAMES
