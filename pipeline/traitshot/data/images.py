"""Finding image files, and the one loader that turns any of them into the RGB picture a viewer shows."""

import hashlib
import io
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image, ImageOps, UnidentifiedImageError

from traitshot.core.errors import TraitshotError, first_line

MAX_PIXELS = 300_000_000

# Only these decoders ever see a file, whatever it is called. Pillow has others, and one runs Ghostscript.
FORMATS = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "PNG": (".png",),
    "WEBP": (".webp",),
    "TIFF": (".tif", ".tiff"),
    "BMP": (".bmp",),
    "GIF": (".gif",),
    "PPM": (".ppm", ".pgm", ".pbm", ".pnm"),
    "JPEG2000": (".jp2",),
    "AVIF": (".avif",),
    "HEIF": (".heic", ".heif"),
}
SUFFIXES = frozenset(suffix for suffixes in FORMATS.values() for suffix in suffixes)
SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN"})

pillow_heif.register_heif_opener()

# From the header, Pillow warns above this figure and refuses above twice it.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class UnreadableImage(TraitshotError):
    """An image that cannot be used. The message is only the reason, because the caller knows which image."""


def load_image(
    source: bytes | Path | Image.Image | np.ndarray, at_least: int | None = None, *, decoder: int = 2
) -> Image.Image:
    """The picture in 8-bit RGB, upright, with anything transparent on white.

    With `at_least`, a JPEG may be decoded at a reduced scale whose sides are at least that long.
    """
    try:
        if isinstance(source, np.ndarray):
            return _as_shown(_from_array(source))
        if isinstance(source, Image.Image):
            return _as_shown(source.copy())
        file = io.BytesIO(source) if isinstance(source, bytes) else source
        with Image.open(file, formats=list(FORMATS)) as image:
            if at_least and image.format in ("JPEG", "MPO"):
                image.draft(None, (at_least, at_least))
            return _as_shown(image)
    except MemoryError:  # says nothing about the image
        raise
    except Exception as error:  # decoders raise nearly every type on damaged input
        raise UnreadableImage(reason_for(error)) from error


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
    for entry in visible_entries(folder):
        if entry.is_dir():
            yield from walk_images(entry, above | {real})
        elif entry.suffix.lower() in SUFFIXES:
            yield entry


def visible_entries(folder: Path) -> list[Path]:
    """A folder's content, sorted, without hidden files and what operating systems leave behind."""
    try:
        names = sorted(entry.name for entry in folder.iterdir())
    except OSError as error:
        raise TraitshotError(f"Cannot list {folder}: {error.strerror}. Check the path and its permissions.") from error
    return [folder / name for name in names if not name.startswith(".") and name not in SYSTEM_FOLDERS]


def sub_folders(folder: Path) -> list[Path]:
    """The visible folders directly inside, sorted."""
    return [entry for entry in visible_entries(folder) if entry.is_dir()]


def _as_shown(image: Image.Image) -> Image.Image:
    image.load()
    metadata = image.info.copy()
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_to_eight_bits(np.asarray(image)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image if image.mode == "RGB" else image.convert("RGB")
    image.info = metadata
    with suppress(Exception):  # damaged metadata does not spoil the pixels
        ImageOps.exif_transpose(image, in_place=True)
    image.info = {}  # without its EXIF, the result is not turned again if it comes back here
    return image


def _from_array(pixels: np.ndarray) -> Image.Image:
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    is_picture = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4)
    if not is_picture or pixels.size == 0 or pixels.dtype.kind not in "biuf":
        raise UnreadableImage(
            f"an array of {pixels.dtype} with shape {pixels.shape} is not an image; "
            "give numbers of shape (height, width) or (height, width, channels)"
        )
    return Image.fromarray(pixels if pixels.dtype == np.uint8 else _to_eight_bits(pixels))


def _to_eight_bits(pixels: np.ndarray) -> np.ndarray:
    """Scale from the smallest usual range that holds the values, or else stretch their own range."""
    whites = (255, 4095, 65535) if pixels.dtype.kind in "iu" else (1, 255, 4095, 65535)
    values = np.nan_to_num(pixels.astype(np.float32), copy=False, posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    # The margin allows for resampled floats, which overshoot their range a little.
    usual = ((0.0, float(white)) for white in whites if -0.1 * high <= low and high <= 1.1 * white)
    black, white = next(usual, (low, high))
    return np.rint((values - black) * (255 / (white - black or 1))).clip(0, 255).astype(np.uint8)
