import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from traitshot.data.images import UnreadableImage, digest_of, find_images, load_image

DOWN, ACROSS = np.mgrid[0:48, 0:64]
COLOUR = np.stack([ACROSS * 4, DOWN * 5, 255 - ACROSS * 2], axis=-1).astype(np.uint8)
GREY = (ACROSS * 2 + DOWN * 2).astype(np.uint8)


def saved(image, form, **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, form, **options)
    return file.getvalue()


def distance(image, expected):
    assert image.mode == "RGB"
    assert image.size == expected.shape[1::-1]
    return np.abs(np.asarray(image, float) - np.atleast_3d(expected)).mean()


def orientation(value):
    exif = Image.Exif()
    exif[0x0112] = value
    return exif


@pytest.mark.parametrize("form", ["JPEG", "PNG"])
@pytest.mark.parametrize("pixels", [COLOUR, GREY], ids=["colour", "grey"])
def test_a_plain_file_gives_exactly_what_pillow_gives(pixels, form, tmp_path):
    file = tmp_path / "photo"
    file.write_bytes(saved(pixels, form))
    with Image.open(file) as plain:
        expected = plain.convert("RGB").tobytes()
    assert load_image(file).tobytes() == load_image(file.read_bytes()).tobytes() == expected


@pytest.mark.parametrize(
    ("mode", "form"),
    [
        *[("RGB", form) for form in ("WEBP", "TIFF", "HEIF", "AVIF", "BMP", "GIF", "PPM", "JPEG2000")],
        ("CMYK", "JPEG"),
        ("CMYK", "TIFF"),
        ("P", "PNG"),
        ("RGBA", "PNG"),
    ],
)
def test_every_form_shows_the_same_picture(mode, form):
    image = Image.fromarray(COLOUR)
    assert distance(load_image(saved(image.quantize() if mode == "P" else image.convert(mode), form)), COLOUR) < 5


@pytest.mark.parametrize(
    ("pixels", "form"),
    [
        (GREY.astype(np.uint16) * 257, "PNG"),
        (GREY.astype(np.uint16) * 257, "TIFF"),
        ((GREY.astype(np.uint16) * 257).astype(">u2"), "TIFF"),
        (GREY.astype(np.uint16) * 16, "PNG"),
        (GREY.astype(np.int32), "TIFF"),
        (GREY.astype(np.float32) / 255, "TIFF"),
        (GREY.astype(np.float32), "TIFF"),
    ],
)
def test_deep_images_keep_their_brightness(pixels, form):
    assert distance(load_image(saved(pixels, form)), GREY) < 1


@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF"])
@pytest.mark.parametrize(
    ("value", "stored"),
    [
        (2, COLOUR[:, ::-1]),
        (3, COLOUR[::-1, ::-1]),
        (4, COLOUR[::-1]),
        (5, COLOUR.swapaxes(0, 1)),
        (6, np.rot90(COLOUR)),
        (7, COLOUR[::-1, ::-1].swapaxes(0, 1)),
        (8, np.rot90(COLOUR, -1)),
    ],
)
def test_exif_orientation_is_applied_once(value, stored, form):
    upright = load_image(saved(np.ascontiguousarray(stored), form, exif=orientation(value).tobytes()))
    assert distance(upright, COLOUR) < 5
    assert load_image(upright).tobytes() == upright.tobytes()


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_damaged_exif_does_not_spoil_the_picture():
    assert distance(load_image(saved(COLOUR, "PNG", exif=b"Exif\0\0nonsense")), COLOUR) == 0


def test_transparent_areas_are_white():
    palette = saved(Image.new("P", (2, 2), 0), "PNG", transparency=0)
    clear = [saved(Image.new(mode, (2, 2), 0), "PNG") for mode in ("RGBA", "LA")]
    assert {load_image(file).getpixel((0, 0)) for file in [palette, *clear]} == {(255, 255, 255)}
    assert load_image(Image.new("RGBA", (1, 1), (0, 0, 0, 51))).getpixel((0, 0)) == (204, 204, 204)


@pytest.mark.parametrize("pixels", [COLOUR, COLOUR / 255, COLOUR.astype(int), COLOUR.astype(np.uint16) * 257])
def test_arrays_of_any_depth_give_the_picture(pixels):
    assert distance(load_image(pixels), COLOUR) == 0


def test_signed_floats_are_stretched():
    assert np.asarray(load_image(np.array([[-1, 0.2, 1]])))[0, :, 0].tolist() == [0, 153, 255]


@pytest.mark.parametrize("pixels", [COLOUR.transpose(2, 0, 1), np.zeros(5), np.zeros((0, 4)), np.array([["a"]])])
def test_an_array_that_is_no_picture_is_refused(pixels):
    with pytest.raises(UnreadableImage, match="height, width"):
        load_image(pixels)


def test_the_callers_image_is_left_alone():
    image = Image.open(io.BytesIO(saved(COLOUR, "JPEG", exif=orientation(6))))
    assert load_image(image).size == (48, 64)
    assert (image.size, image.getexif()[0x0112]) == ((64, 48), 6)


def test_a_reduced_image_keeps_both_sides_long_enough():
    assert load_image(saved(COLOUR, "JPEG"), at_least=13).size == (32, 24)
    assert load_image(saved(COLOUR, "JPEG"), at_least=25).size == (64, 48)
    assert load_image(saved(COLOUR, "PNG"), at_least=13).size == (22, 16)


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF"])
def test_a_truncated_file_is_refused(form):
    whole = saved(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8), form)
    with pytest.raises(UnreadableImage):
        load_image(whole[: len(whole) * 2 // 3])


def test_reasons_are_short_and_hold_no_address(tmp_path):
    with pytest.raises(UnreadableImage, match=r"^not an image in a supported format$"):
        load_image(saved(COLOUR, "EPS"))
    with pytest.raises(UnreadableImage, match=r"^no such file or directory$"):
        load_image(tmp_path / "gone.jpg")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(("size", "reason"), [((16320, 12240), "truncated"), ((20000, 15001), "300 megapixels")])
def test_the_size_limit_is_read_from_the_header_and_admits_phone_cameras(size, reason):
    file = saved(np.zeros((1, 1), bool), "PNG")
    header = b"IHDR" + struct.pack(">II", *size) + file[24:29]
    cut = file[:12] + header + zlib.crc32(header).to_bytes(4) + file[33:43]
    with pytest.raises(UnreadableImage, match=reason):
        load_image(cut)


def test_a_digest_is_the_sha256_of_the_bytes():
    assert digest_of(b"abc") == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"


def test_finding_ignores_what_systems_and_people_leave_behind(tree):
    litter = ["a/._x.jpg", "a/.DS_Store", "a/Thumbs.db", "a/notes.txt", "__MACOSX/a/x.jpg", ".trash/x.jpg"]
    root = tree("b/IMG.JPG", "a/deep/y.HeIc", "a/x.jpg", *litter)
    assert find_images(root) == [root / "a/deep/y.HeIc", root / "a/x.jpg", root / "b/IMG.JPG"]


def test_finding_follows_links_without_looping(tree):
    root = tree("photos/a/x.png", "elsewhere/y.png")
    (root / "photos/b").symlink_to(root / "elsewhere")
    (root / "photos/a/up").symlink_to(root)
    (root / "elsewhere/back").symlink_to(root / "photos")
    assert find_images(root / "photos") == [root / "photos/a/x.png", root / "photos/b/y.png"]
