"""Colours that a file gives in L*a*b*, or describes by tags and not by an ICC profile."""

import io
import struct

import numpy as np
import pandas as pd
import pytest
from PIL import Image, PngImagePlugin

from tests.data.test_images import COLOUR, distance, saved
from tests.data.test_pixels import deep, tiff
from traitshot import FewShotClassifier
from traitshot.data.checks import check_images
from traitshot.data.decoders import earliest_decoder
from traitshot.data.images import load_image
from traitshot.data.index import screen
from traitshot.evaluation.saved_model import evaluate_model

# Red, green, blue and mid-grey, and their published L*a*b* values under two whites.
COLOURS = np.array([[[255, 0, 0], [0, 255, 0], [0, 0, 255], [119, 119, 119]]])
LAB_D50 = np.array([[[54.29, 80.81, 69.89], [87.82, -79.28, 80.99], [29.57, 68.30, -112.03], [50, 0, 0]]])
LAB_D65 = np.array([[[53.24, 80.09, 67.20], [87.73, -86.18, 83.18], [32.30, 79.19, -107.86], [50, 0, 0]]])


def lab_samples(lab, bits, offset=0):
    levels = 2**bits
    values = np.rint((lab + np.array([0, offset, offset])) * [(levels - 1) / 100, levels / 256, levels / 256])
    return (values.astype(int) % levels).astype(f"u{bits // 8}")


def png(pixels, **chunks):
    info = PngImagePlugin.PngInfo()
    for name, data in chunks.items():
        info.add(name.encode(), data)
    return saved(pixels, "PNG", pnginfo=info)


def flat(*colour):
    return np.full((16, 16, len(colour)), colour, np.uint8).squeeze()


@pytest.mark.parametrize(
    "file",
    [
        tiff(lab_samples(LAB_D50, 8), photometric="cielab"),
        tiff(lab_samples(LAB_D50, 8).transpose(2, 0, 1), photometric="cielab", planarconfig="separate"),
        tiff(lab_samples(LAB_D50, 16), photometric="cielab", compression="lzw", byteorder=">"),
        tiff(lab_samples(LAB_D50, 8, 128), photometric="icclab"),
        tiff(lab_samples(LAB_D50, 16, 128), photometric="icclab"),
        tiff(LAB_D50.astype("f4"), photometric="cielab"),
        tiff(
            np.dstack([lab_samples(LAB_D50, 8), np.full((1, 4), 255, "u1")]),
            photometric="cielab",
            planarconfig="contig",
            extrasamples=[2],
        ),
        tiff(lab_samples(LAB_D65, 16), photometric="cielab", extratags=[(318, "2I", 2, (3127, 10**4, 329, 1000))]),
    ],
    ids=lambda file: "",
)
def test_a_lab_tiff_has_its_colours(file):
    assert distance(load_image(file), COLOURS) < 1.5


@pytest.mark.parametrize("pixels", [flat(55), flat(55, 55, 55)], ids=["grey", "colour"])
def test_a_linear_png_is_not_shown_dark(pixels):
    file = png(pixels, gAMA=struct.pack(">I", 100_000))
    assert distance(load_image(file), flat(128, 128, 128)) <= 1
    assert distance(load_image(Image.open(io.BytesIO(file))), flat(128, 128, 128)) <= 1
    assert distance(load_image(file, decoder=1), flat(55, 55, 55)) == 0


@pytest.mark.parametrize(
    "chunks",
    [
        {"gAMA": struct.pack(">I", 45455)},
        {
            "gAMA": struct.pack(">I", 45455),
            "cHRM": struct.pack(">8I", 31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000),
        },
        {"gAMA": struct.pack(">I", 45455), "cHRM": bytes(32)},
        {"gAMA": struct.pack(">I", 100_000), "sRGB": b"\0"},
        {"gAMA": bytes(4)},
        {"cICP": bytes([1, 13, 0, 1])},
    ],
    ids=" ".join,
)
def test_usual_or_impossible_tags_change_nothing(chunks):
    assert distance(load_image(png(COLOUR, **chunks)), COLOUR) == 0


@pytest.mark.parametrize(
    ("primaries", "transfer", "stored", "expected"),
    [
        (12, 13, (234, 51, 35), (255, 0, 0)),  # sRGB's red in Display P3
        (9, 16, (97, 97, 97), (100, 100, 100)),  # BT.2408's grey card is 38% in both PQ and HLG, and 26 cd/m²
        (9, 18, (97, 97, 97), (100, 100, 100)),
    ],
)
def test_wide_gamut_and_hdr_code_points_are_heeded(primaries, transfer, stored, expected):
    heic = saved(flat(*stored), "HEIF", quality=-1, color_primaries=primaries, transfer_characteristics=transfer)
    avif = saved(flat(*stored), "AVIF", quality=100)
    at = avif.index(b"colrnclx") + 8
    avif = avif[:at] + struct.pack(">HH", primaries, transfer) + avif[at + 4 :]
    for file in (png(flat(*stored), cICP=bytes([primaries, transfer, 0, 1])), heic, avif):
        assert distance(load_image(file), flat(*expected)) < 4


def test_a_new_decoder_keeps_what_is_stored_of_the_files_that_it_reads_alike():
    usual = [saved(COLOUR, form) for form in ("JPEG", "PNG", "WEBP")]
    others = [png(COLOUR, gAMA=bytes(4)), png(COLOUR, cICP=bytes(4)), png(np.ones((2, 2), "u2")), tiff(COLOUR)]
    assert [earliest_decoder(file, 4) for file in usual + others] == [2] * 3 + [3] * 4
    assert earliest_decoder(usual[0], 1) == 1


def test_a_model_of_the_first_decoder_knows_its_deep_photos(tiny):
    files = [tiff(deep(np.roll(COLOUR, shift, 1), 14)) for shift in range(3)]
    fitted = FewShotClassifier(backbone=tiny, extra_encoders=[]).fit(files[:2], ["cat", "dog"])
    model = fitted._model
    model.manifest.encoders[0].preprocessing.decoder = 1
    for entry, check in zip(model.manifest.classes, check_images([0, 1], files.__getitem__, 1), strict=True):
        entry.photos = [(check.picture[:16], "photo.tif")]
    images = screen(pd.DataFrame({"path": [0, 1, 2], "label": ["cat", "dog", "cat"]}), read := lambda n: files[int(n)])
    assert evaluate_model(model, images.images, read, fitted._runtime()).metrics["left_out"]["seen_in_fitting"] == 2
