import math

import pytest
import torch

from tests.samples import Blobs
from traitshot.methods.registry import method_named
from traitshot.methods.tuning import fit_temperature
from traitshot.model.calibration import calibrate


def test_the_temperature_matches_confidence_to_accuracy():
    labels = torch.arange(4000) % 2
    chosen = labels.where(torch.arange(4000) >= 800, 1 - labels)  # right four times in five
    factor, _ = fit_temperature(torch.eye(2)[chosen], labels)
    assert factor == pytest.approx(math.log(4), abs=0.01)


def test_the_estimate_foretells_accuracy_on_new_photos():
    blobs = Blobs(10, noise=3.5)
    task, fit = blobs.task(blobs.support([40] * 10)), method_named("prototype").fit
    actual = 100 * float(blobs.recalls(fit(task)).mean())
    assert 50 < actual < 90
    assert calibrate(fit(task), fit, task).estimate.accuracy == pytest.approx(actual, abs=7)


def test_the_estimate_is_only_as_sure_as_its_smallest_class():
    def estimate(counts):
        blobs = Blobs(len(counts), noise=0.3)
        task, fit = blobs.task(blobs.support(counts)), method_named("prototype").fit
        return calibrate(fit(task), fit, task).estimate

    assert estimate([30, 1, 1]) is None
    assert estimate([100, 2]).ci95 > 25 > estimate([51, 51]).ci95
