"""Colour profiles, deep samples and transparency, and the pixels that models of 0.1.0 were fitted on."""

import hashlib
import io
import struct
import threading
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import pandas as pd
import pytest
import tifffile
import torch
from PIL import Image, ImageCms, ImageDraw

from tests.data.test_images import COLOUR, GREY, distance, orientation, saved
from traitshot.core.errors import TraitshotError
from traitshot.data.checks import check_images
from traitshot.data.decoders import FORMATS
from traitshot.data.images import UnreadableImage, load_image, read_image_file
from traitshot.data.memory import MemoryBudget
from traitshot.data.sources import Sources
from traitshot.data.thumbnails import thumbnails

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
RED_AND_BLUE_SWAPPED = SRGB.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")


def tiff(samples, **options):
    usual = {"photometric": "rgb"} if samples.ndim == 3 else {}
    tifffile.imwrite(file := io.BytesIO(), samples, **usual | options)
    return file.getvalue()


def deep(pixels, bits):
    return np.rint(pixels * ((2**bits - 1) / 255)).astype(np.uint16)


def pixel_hashes(*files):
    return [check.picture for check in check_images(range(len(files)), files.__getitem__)]


def artwork(fill, outline=None, shape="ellipse"):
    image = Image.new("RGBA", (64, 64), 0)
    getattr(ImageDraw.Draw(image), shape)((10, 10, 54, 54), fill, outline, 3)
    return image


@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF"])
def test_a_colour_profile_is_applied_once(form):
    file = saved(COLOUR[..., ::-1].copy(), form, icc_profile=RED_AND_BLUE_SWAPPED)
    assert distance(load_image(load_image(file)), COLOUR) < 5
    assert distance(load_image(file, decoder=1), COLOUR[..., ::-1]) < 5


def test_a_deep_image_keeps_its_profile_and_orientation():
    samples, turned = np.rot90(deep(COLOUR[..., ::-1], 16)), [(274, "H", 1, 6)]
    assert distance(load_image(tiff(samples, iccprofile=RED_AND_BLUE_SWAPPED, extratags=turned)), COLOUR) < 1
    assert distance(load_image(saved(np.rot90(deep(GREY, 16)).copy(), "PNG", exif=orientation(6))), GREY) == 0


@pytest.mark.parametrize("profile", [SRGB, SRGB[:200], b"nonsense"])
def test_an_srgb_or_damaged_profile_changes_nothing(profile):
    assert distance(load_image(saved(COLOUR, "PNG", icc_profile=profile)), COLOUR) == 0


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("pixels", [COLOUR, GREY], ids=["colour", "grey"])
def test_deep_files_look_like_their_twins(pixels, bits):
    samples = deep(pixels, bits)
    ppm = b"P%d 64 48 65535\n" % (3 + pixels.ndim) + samples.astype(">u2").tobytes()
    for file in (imagecodecs.png_encode(samples), tiff(samples, compression="lzw"), tiff(samples.astype("f4")), ppm):
        assert distance(load_image(file), pixels) == 0


def with_border(samples, value):
    return np.pad(samples, 4, constant_values=value)


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        (tiff((COLOUR / 255).astype("f4")), COLOUR),
        (tiff(deep(COLOUR, 12).transpose(2, 0, 1), planarconfig="separate"), COLOUR),
        (tiff(deep(COLOUR, 12), photometric="minisblack", planarconfig="contig"), COLOUR),
        (tiff(np.dstack([deep(COLOUR, 12), GREY]), extrasamples=[0]), COLOUR),
        (imagecodecs.png_encode(np.dstack([deep(COLOUR, 12), np.full_like(GREY, 65535, "u2")])), COLOUR),
        (tiff(65535 - deep(GREY, 16), photometric="miniswhite"), GREY),
        (tiff(deep(GREY // 8, 12), extratags=[(281, "H", 1, 4095)]), GREY // 8),
        (b"P5 64 48 4095\n" + deep(GREY // 8, 12).astype(">u2").tobytes(), GREY // 8),
        (tiff(with_border(deep(GREY, 12), 65535), extratags=[(42113, "s", 0, "65535")]), with_border(GREY, 0)),
        (tiff(with_border(GREY / 255, -9999), extratags=[(42113, "s", 0, "-9999")]), with_border(GREY, 0)),
        (
            tiff(with_border(GREY.astype("f4"), -3.4028235e38), extratags=[(42113, "s", 0, "-3.40282346638529e+38")]),
            with_border(GREY, 0),
        ),
        (tiff(with_border(GREY / 255, np.nan)), with_border(GREY, 0)),
    ],
    ids=lambda value: "",
)
def test_what_a_deep_file_declares_is_heeded(file, expected):
    assert distance(load_image(file), expected) == 0


def test_bands_without_colours_are_refused():
    with pytest.raises(UnreadableImage, match="13 bands"):
        load_image(tiff(np.ones((8, 8, 13), "u2"), photometric="minisblack", planarconfig="contig"))


@pytest.mark.parametrize(("dtype", "least", "most"), [("u2", 200, 65535), ("f4", 0.5, 10**6)])
def test_brightness_never_jumps_with_the_exposure(dtype, least, most):
    peaks = least * 1.02 ** np.arange(np.log(most / least) / np.log(1.02))
    shown = np.array([load_image((GREY / GREY.max() * peak).astype(dtype)).getextrema()[0][1] for peak in peaks])
    assert np.abs(np.diff(shown) / shown[1:]).max() < 0.035 and shown.min() >= 127


def test_a_dark_photo_that_was_widened_to_16_bits_stays_dark():
    assert distance(load_image(deep(COLOUR // 5, 16)), COLOUR // 5) == 0


def test_a_hot_pixel_does_not_darken_the_photo():
    samples = deep(GREY, 12)
    samples[0, 0] = 65535
    assert distance(load_image(samples), GREY) < 0.1


@pytest.mark.parametrize("encode", [imagecodecs.png_encode, tiff])
def test_a_truncated_deep_file_is_refused(encode):
    whole = encode(np.random.default_rng(0).integers(0, 4096, (64, 64, 3), np.uint16))
    with pytest.raises(UnreadableImage):
        load_image(whole[: len(whole) * 2 // 3])


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_white_artwork_stays_visible(mode):
    image = artwork("white").quantize() if mode == "P" else artwork("white").convert(mode)
    shown = load_image(saved(image, "PNG"))
    assert shown.getpixel((32, 32))[0] - shown.getpixel((0, 0))[0] > 100
    assert load_image(saved(image, "PNG"), decoder=1).getextrema() == ((255, 255),) * 3


def test_artwork_that_shows_on_white_stays_on_white():
    assert {load_image(image).getpixel((0, 0)) for image in (artwork("red"), artwork("white", "black"))} == {(255,) * 3}


def test_white_artworks_are_not_copies_of_each_other():
    assert len(set(pixel_hashes(*(saved(artwork("white", shape=s), "PNG") for s in ("ellipse", "rectangle"))))) == 2


def test_the_first_decoder_keeps_its_steps():
    files = [saved(np.array([[0, peak]], np.uint16), "PNG") for peak in (4400, 4600)]
    assert [load_image(file, decoder=1).getpixel((1, 0))[0] for file in files] == [255, 18]
    (check,) = check_images([1], files.__getitem__, decoder=1)
    assert check.picture == hashlib.sha256(b"(2, 1)" + bytes([0, 0, 0, 18, 18, 18])).hexdigest()
    assert load_image(saved(COLOUR, "PNG"), 8, decoder=1).size == (64, 48)


def test_the_pixel_hash_is_of_the_size_and_the_pixels_before_the_profile():
    files = saved(COLOUR, "BMP"), saved(COLOUR, "PNG", icc_profile=RED_AND_BLUE_SWAPPED), tiff(deep(COLOUR, 12))
    assert set(pixel_hashes(*files)) == {hashlib.sha256(b"(64, 48)" + COLOUR.tobytes()).hexdigest()}


def test_a_large_photo_is_not_read_again_for_its_thumbnail(empty_store):
    file = saved(Image.fromarray(COLOUR).resize((1600, 800)), "JPEG")
    photos = pd.DataFrame({"path": ["a"], "picture": pixel_hashes(file)})
    (from_check,) = thumbnails(photos, read=None)
    assert Image.open(io.BytesIO(from_check)).size == (112, 56)
    assert thumbnails(photos.assign(picture="another"), lambda path: file) == [from_check]


@pytest.mark.parametrize(("size", "reason"), [(2 * 10**9, "limit of 1.2 GB"), (10**9, "not an image")])
def test_large_junk_is_refused_unread(size, reason, tmp_path):
    with (path := tmp_path / "junk.jpg").open("wb") as file:
        file.truncate(size)
    with pytest.raises(UnreadableImage, match=reason):
        read_image_file(path)


@pytest.mark.parametrize("form", FORMATS)
def test_a_large_file_of_any_format_is_read(form, tmp_path, monkeypatch):
    monkeypatch.setattr("traitshot.data.images.LARGE_FILE", 0)
    (path := tmp_path / "photo").write_bytes(file := saved(COLOUR, form))
    assert read_image_file(path) == file


def test_a_deep_file_that_would_fill_the_memory_is_refused_from_its_header():
    file = tiff(np.zeros((7, 7, 3), "f4"))
    for tag in (256, 257, 278):
        file = file.replace(struct.pack("<HHII", tag, 4, 1, 7), struct.pack("<HHII", tag, 4, 1, 15_000))
    with pytest.raises(UnreadableImage, match="once it is decoded"):
        load_image(file)


def test_small_jobs_share_the_memory_and_large_ones_take_turns():
    budget, both_small, running = MemoryBudget(10), threading.Barrier(2, timeout=30), []

    def job(size):
        with budget.reserved(size):
            running.append(size)
            if size == 5:
                both_small.wait()
            total = sum(running)
            running.remove(size)
            return total

    with ThreadPoolExecutor(6) as pool:
        assert max(pool.map(job, [5, 8, 8, 8, 8, 5])) == 10


TENSOR = torch.from_numpy(COLOUR).permute(2, 0, 1)


@pytest.mark.parametrize(
    "image",
    [
        io.BytesIO(saved(COLOUR, "PNG")),
        bytearray(saved(COLOUR, "PNG")),
        TENSOR,
        (TENSOR / 255).requires_grad_(),
        TENSOR[None],
        torch.from_numpy(COLOUR),
        Image.open(io.BytesIO(saved(np.rot90(COLOUR).copy(), "TIFF", exif=orientation(6), compression="tiff_lzw"))),
        Image.open(io.BytesIO(saved(np.rot90(COLOUR).copy(), "PNG", exif=orientation(6)))),
        Image.open(io.BytesIO(saved(COLOUR[..., ::-1].copy(), "PNG", icc_profile=RED_AND_BLUE_SWAPPED))),
    ],
    ids=lambda image: type(image).__name__,
)
def test_each_form_in_memory_is_one_image_alone_and_in_a_list(image):
    for given, count in [(image, 1), *([] if getattr(image, "ndim", 3) == 4 else [([image, image], 2)])]:
        sources = Sources(given)
        assert len(sources.paths) == count
        assert all(distance(load_image(sources.read(path)), COLOUR) < 0.5 for path in sources.paths)


def test_a_text_stream_is_refused_with_the_remedy():
    with pytest.raises(TraitshotError, match="'rb'"):
        Sources(io.StringIO("a.jpg"))
