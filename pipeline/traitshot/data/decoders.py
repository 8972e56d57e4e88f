"""Opening an image file: with Pillow, or for deep samples, which Pillow would cut or refuse, with other decoders."""

import io
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageFile, ImageOps

from traitshot.core.errors import TraitshotError
from traitshot.data.depth import Range, range_of, to_eight_bits, to_eight_bits_stepwise, usual_white
from traitshot.data.lab import D50, lab_to_srgb

DECODER = 4
"""Raise it when a file's pixels change. Saved models keep the decoder that they were fitted with.

Decoder 1 applies no colour profiles, puts everything on white, scales deep samples in steps, and reduces only JPEGs.
Decoder 3 takes a deep TIFF's premultiplied colours for plain ones.
"""

GUESSED_RANGE = "guessed_range"
"""In an image's `info`, if it had deep integer samples whose range had to be judged from their values."""

MAX_PIXELS = 300_000_000
MAX_BYTES = 4 * MAX_PIXELS  # what Pillow needs for them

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
    "HEIF": (".heic", ".heif", ".hif"),
}
TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
PNG_DEPTH_AT = 24
WHITE_IS_ZERO, BLACK_IS_ZERO, RGB = range(3)  # TIFF's photometric interpretations
CIE_LAB, ICC_LAB = 8, 9
PREMULTIPLIED, PLAIN_ALPHA = 1, 2

pillow_heif.register_heif_opener()
logging.getLogger("tifffile").disabled = True  # it remarks on every odd tag


class Decoder(NamedTuple):
    """`sample_range` holds for deep integer samples whose file declares none. Without it, each is judged alone."""

    version: int = DECODER
    sample_range: Range | None = None


TODAY = Decoder()


class Header(NamedTuple):
    """An image that is not decoded yet. `decode` gives 8-bit pixels, and takes about `memory` bytes."""

    pixels: int
    memory: int
    decode: Callable[[], Image.Image]


def starts_as_image(path: Path) -> bool:
    """Whether the file's first bytes are those of a supported format."""
    with path.open("rb") as file:
        start = file.read(32)
    Image.init()
    return any(accepts and accepts(start) for name, (_, accepts) in Image.OPEN.items() if name in FORMATS)


def earliest_decoder(content: bytes, decoder: int) -> int:
    """The number under which a file's results are stored. A new decoder changes it only for files that it affects."""
    if content.startswith(TIFF_STARTS):
        with suppress(Exception):  # a damaged file has no results
            if PREMULTIPLIED in _first_page(content).extrasamples:
                return decoder
    return min(decoder, 2 if is_plain(content) else 3)


def is_plain(content: bytes) -> bool:
    """Whether it is a JPEG, a WebP, or a PNG of 8 bits that describes its colours by a profile or not at all."""
    if not content.startswith(b"\x89PNG"):
        return content.startswith((b"\xff\xd8", b"RIFF"))
    header = content[: content.find(b"IDAT")]
    return header[PNG_DEPTH_AT : PNG_DEPTH_AT + 1] != b"\x10" and not (b"gAMA" in header or b"cICP" in header)


def read_header(content: bytes, at_least: int | None = None, decoder: Decoder = TODAY) -> Header:
    if decoder.version > 1 and content.startswith(TIFF_STARTS) and (deep := _deep_tiff(content, decoder)):
        return deep
    image = Image.open(io.BytesIO(content), formats=list(FORMATS))
    if at_least and image.format in ("JPEG", "MPO"):
        image.draft(None, (at_least, at_least))
    pixels = image.width * image.height
    deep_memory = pixels * max(4, 2 * len(image.getbands()))
    if decoder.version > 1 and image.format == "PNG" and content[PNG_DEPTH_AT] == 16:
        return Header(pixels, deep_memory, partial(_deep_png, content, image, decoder))
    if decoder.version > 1 and image.format == "PPM" and image.tile[0].codec_name == "ppm" and _maximum(image) > 255:
        return Header(pixels, deep_memory, partial(_deep_ppm, content, image, decoder))
    return Header(pixels, 4 * pixels, partial(from_pillow, image, decoder))


def from_pillow(image: Image.Image, decoder: Decoder) -> Image.Image:
    image.load()
    is_deep = image.mode.startswith(("I", "F"))
    return _with_info_of(image, from_samples(np.asarray(image), decoder)) if is_deep else image


def from_samples(
    samples: np.ndarray, decoder: Decoder, white: float | None = None, no_data: float | None = None
) -> Image.Image:
    """(height, width), or (height, width, channels) where a second or fourth channel is opacity."""
    if samples.ndim == 3 and samples.shape[2] == 1:
        samples = samples[..., 0]
    if samples.ndim not in (2, 3) or samples.shape[2:] > (4,) or not samples.size or samples.dtype.kind not in "biuf":
        raise TraitshotError(
            f"an array of {samples.dtype} with shape {samples.shape} is not an image; "
            "give numbers of shape (height, width) or (height, width, channels)"
        )
    if samples.dtype == np.uint8:
        return Image.fromarray(samples)
    if decoder.version == 1:
        return Image.fromarray(to_eight_bits_stepwise(samples))
    if samples.shape[2:] in ((2,), (4,)):
        image = from_samples(samples[..., :-1], decoder, white, no_data)
        image.putalpha(_opacity(samples[..., -1]))
        return image
    is_integer = samples.dtype.kind in "iu"
    known = (0, white) if white else decoder.sample_range if is_integer else None
    black, white = known or range_of(samples, no_data)
    image = Image.fromarray(to_eight_bits(samples, black, white, no_data))
    if is_integer and not known:
        image.info[GUESSED_RANGE] = black, white
    return image


def _opacity(alpha: np.ndarray) -> Image.Image:
    return Image.fromarray(to_eight_bits(alpha, 0, float(np.nanmax(alpha))))


def _unmultiplied(samples: np.ndarray) -> np.ndarray:
    """The plain colours, from those that were multiplied by their opacity."""
    alpha, is_integer = samples[..., -1:].astype(np.float32), samples.dtype.kind in "iu"
    full = usual_white(float(alpha.max())) if is_integer else 1
    colours = samples[..., :-1] * np.divide(full, alpha, out=alpha, where=alpha > 0)
    samples[..., :-1] = colours.round().clip(max=np.iinfo(samples.dtype).max) if is_integer else colours
    return samples


def _deep_png(content: bytes, opened: Image.Image, decoder: Decoder) -> Image.Image:
    from imagecodecs import png_decode

    return _with_info_of(opened, from_samples(png_decode(content), decoder))


def _with_info_of(deep: Image.Image, shallow: Image.Image) -> Image.Image:
    shallow.info |= {name: value for name, value in deep.info.items() if name != "transparency"}
    return shallow


def _deep_ppm(content: bytes, opened: ImageFile.ImageFile, decoder: Decoder) -> Image.Image:
    shape = opened.height, opened.width, len(opened.getbands())
    samples = np.ndarray(shape, ">u2", content, opened.tile[0].offset)
    return from_samples(samples, decoder, white=_maximum(opened) if _maximum(opened) < 2**16 - 1 else None)


def _maximum(ppm: Any) -> int:
    return ppm.tile[0].args[1]


def _first_page(content: bytes) -> Any:
    from tifffile import TiffFile

    return TiffFile(io.BytesIO(content)).pages.first


def _deep_tiff(content: bytes, decoder: Decoder) -> Header | None:
    page = _first_page(content)
    is_lab = page.photometric in (CIE_LAB, ICC_LAB) and page.samplesperpixel >= 3
    if not is_lab and (np.max(page.bitspersample) <= 8 or page.photometric > RGB):
        return None
    if (pixels := page.imagewidth * page.imagelength) > MAX_PIXELS:
        raise Image.DecompressionBombError
    return Header(pixels, max(4 * pixels, page.nbytes), partial(_tiff_page, page, decoder))


def _tiff_page(page: Any, decoder: Decoder) -> Image.Image:
    has_alpha = bool(page.extrasamples) and page.extrasamples[-1] in (PREMULTIPLIED, PLAIN_ALPHA)
    colours = 3 if page.photometric >= RGB else page.samplesperpixel - has_alpha
    if colours not in (1, 3):
        raise TraitshotError(f"a TIFF of {colours} bands that does not say which are red, green and blue")
    separate, _, height, width, together = page.shaped
    samples = np.moveaxis(page.asarray(squeeze=False, maxworkers=1)[:, 0], 0, -1).reshape(height, width, -1)
    if separate * together > colours + has_alpha:
        samples = samples[..., [*range(colours), -1] if has_alpha else slice(colours)]
    if page.photometric > RGB:
        image = Image.fromarray(lab_to_srgb(samples[..., :3], page.photometric == CIE_LAB, _white_point(page)))
        if has_alpha:
            image.putalpha(_opacity(samples[..., -1]))
    else:
        if has_alpha and page.extrasamples[-1] == PREMULTIPLIED and decoder.version > 3:
            samples = _unmultiplied(samples)
        image = from_samples(samples, decoder, white=_declared_white(page), no_data=_declared_no_data(page))
        image.info["icc_profile"] = page.iccprofile
    if page.photometric == WHITE_IS_ZERO and not has_alpha:
        image = ImageOps.invert(image)
    image.getexif()[ExifTags.Base.Orientation] = page.tags.valueof("Orientation", 1)
    return image


def _declared_white(page: Any) -> float | None:
    """The white of packed samples, or a usual one that the file names. Its container's own limit says nothing."""
    whites = [2**bits - 1 for bits in range(9, 8 * page.dtype.itemsize)] if page.dtype.kind == "u" else []
    named = np.max(page.tags.valueof("MaxSampleValue", 0))
    return next((float(white) for white in (named, 2**page.bitspersample - 1) if white in whites), None)


def _white_point(page: Any) -> tuple[float, float]:
    fractions = page.tags.valueof("WhitePoint", (0,))
    return (fractions[0] / fractions[1], fractions[2] / fractions[3]) if all(fractions) else D50


def _declared_no_data(page: Any) -> float | None:
    with suppress(TypeError, ValueError):
        return float(page.tags.valueof("GDAL_NODATA"))
    return None
