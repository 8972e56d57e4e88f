"""From an 8-bit image in any mode to the sRGB pixels that a viewer shows."""

import io
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image, ImageFilter

STRIP_ROWS = 128
WHITE, GREY = 255, 112
NEARLY_WHITE = 215
OUTLINE_SIDE = 256
WHITE_OUTLINE_SHARE = 0.25


def as_shown(image: Image.Image, backdrop: int, reduction: int = 1) -> Image.Image:
    """`image` in sRGB on a backdrop of that brightness, with sides that are `reduction` times shorter."""
    flat = image
    if reduction > 1 or image.has_transparency_data or image.mode != opaque_mode(image):
        flat = Image.new(opaque_mode(image), (-(-image.width // reduction), -(-image.height // reduction)))
        rows = max(1, STRIP_ROWS // reduction)
        for number, strip in enumerate(opaque_strips(image, backdrop, rows * reduction)):
            flat.paste(strip.reduce(reduction), (0, number * rows))
    profile = image.info.get("icc_profile")
    if isinstance(profile, bytes) and (transform := _transform_to_srgb(profile, flat.mode)):
        flat = transform.apply(flat)
    flat = flat if flat.mode == "RGB" else flat.convert("RGB")
    flat.info = {}  # so that nothing is applied twice if the result is loaded again
    return flat


def opaque_strips(image: Image.Image, backdrop: int, rows: int = STRIP_ROWS) -> Iterator[Image.Image]:
    """The image from top to bottom in L, RGB or CMYK. Strips spare a large photo from being copied whole."""
    mode = opaque_mode(image)
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        if strip.has_transparency_data:
            strip = Image.alpha_composite(Image.new("RGBA", strip.size, (backdrop,) * 3), strip.convert("RGBA"))
        yield strip if strip.mode == mode else strip.convert(mode)


def backdrop_for(image: Image.Image) -> int:
    """White, unless much of what borders the transparent area is white too, and would vanish."""
    if not image.has_transparency_data:
        return WHITE
    sample = sampled(image, OUTLINE_SIDE).convert("RGBA")
    alpha = sample.getchannel("A")
    outline = np.asarray(alpha, float) * (255 - np.asarray(alpha.filter(ImageFilter.MinFilter(3))))
    is_white = np.asarray(sample.convert("L")) >= NEARLY_WHITE
    return GREY if outline[is_white].sum() > WHITE_OUTLINE_SHARE * outline.sum() else WHITE


def sampled(image: Image.Image, side: int) -> Image.Image:
    """Evenly spaced pixels, at most `side` of them across and down."""
    step = max(1, max(image.size) / side)
    width, height = (max(1, round(length / step)) for length in image.size)
    return image.resize((width, height), Image.Resampling.NEAREST)


def opaque_mode(image: Image.Image) -> str:
    """The colour space that the image's profile describes."""
    return "L" if image.mode in ("1", "L", "LA") else "CMYK" if image.mode == "CMYK" else "RGB"


@lru_cache(16)
def _transform_to_srgb(profile: bytes, mode: str) -> Any:
    """None for a profile that changes nothing, and for a damaged one, which viewers ignore too."""
    from PIL import ImageCms

    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    probe = Image.fromarray(np.mgrid[0:256:17, 0:256:17, 0:256:17].T.reshape(1, -1, 3).astype(np.uint8)).convert(mode)
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).max() > 1 else None
