"""Photos of more than 8 bits, as a data set."""

import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.samples import picture
from traitshot import FewShotClassifier
from traitshot.data.decoders import earliest_decoder
from traitshot.data.images import find_images, load_image
from traitshot.encoders.runtime import Runtime


def exposure(peak, seed):
    """A 12-bit camera's frame. Judged alone, one that peaks at 250 looks as bright as one that peaks at 4,000."""
    return (np.random.default_rng(seed).uniform(0.8, 1, (32, 32)) * peak).astype(np.uint16)


def tiff(samples, **options):
    tifffile.imwrite(file := io.BytesIO(), samples, **options)
    return file.getvalue()


def brightness_seen(model, samples):
    return float(model.model_.extractor(Runtime.choose("cpu")).render(tiff(samples))[0].float().mean())


@pytest.mark.parametrize("given_as", [np.asarray, Image.fromarray, tiff])
def test_a_dark_photo_stays_dark_when_fitting_and_in_the_saved_model(given_as, classifier, tmp_path):
    frames = [given_as(exposure(peak, seed)) for peak in (250, 4000) for seed in range(3)]
    classifier().fit(frames, ["dark"] * 3 + ["bright"] * 3).save(tmp_path / "model")
    model = FewShotClassifier.load(tmp_path / "model")
    assert brightness_seen(model, exposure(250, 9)) == pytest.approx(225 / 4095 * 255, abs=1)
    assert model.predict([given_as(exposure(peak, 9)) for peak in (250, 4000)]).tolist() == ["dark", "bright"]


def test_a_range_that_the_user_sets_is_used_and_shares_no_stored_features(classifier):
    frames, labels = [exposure(peak, 0) for peak in (250, 4000)], ["dark", "bright"]
    found, chosen = (classifier(settings=own).fit(frames, labels) for own in ({}, {"sample_range": [0, 16383]}))
    assert brightness_seen(chosen, exposure(4000, 9)) == pytest.approx(3600 / 16383 * 255, abs=1)
    assert not found.model_.evidence.photos.equal(chosen.model_.evidence.photos)


def test_a_model_without_a_range_judges_each_photo_alone(fitted):
    assert brightness_seen(fitted, exposure(250, 9)) == pytest.approx(225, abs=1)


def test_premultiplied_colours_look_as_plain_ones_do():
    plain = np.full((8, 8, 4), [65535, 30000, 10000, 65535], np.uint16)
    plain[4:, :, 3] = 20000
    multiplied = plain.copy()
    multiplied[..., :3] = (plain[..., :3] * (plain[..., 3:] / 65535)).round()
    files = [tiff(plain, photometric="rgb", extrasamples=[2]), tiff(multiplied, photometric="rgb", extrasamples=[1])]
    expected, found = (np.asarray(load_image(file), int) for file in files)
    assert np.abs(found - expected).max() <= 1
    assert np.abs(np.asarray(load_image(files[1], decoder=3), int) - expected).max() > 40  # as older models saw it
    assert [earliest_decoder(file, 4) for file in files] == [3, 4]


def test_a_cameras_hif_files_are_photos(tmp_path):
    picture("red").save(tmp_path / "DSC00001.HIF", "HEIF")
    assert [load_image(file).size for file in find_images(tmp_path)] == [picture("red").size]
