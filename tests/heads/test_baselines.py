import math

import numpy as np
import pandas as pd
import pytest
import torch

from tests.samples import Blobs
from traitshot.heads.base import fit_temperature
from traitshot.heads.baselines import BASELINES
from traitshot.heads.calibration import calibrate
from traitshot.heads.suspects import suspects
from traitshot.metrics import accuracy_metrics, calibration_error, interval


@pytest.mark.parametrize("counts", [[1, 1], [6, 6, 6], [1, 3, 20]])
@pytest.mark.parametrize("name", BASELINES)
def test_a_baseline_learns_and_survives_saving(name, counts, tmp_path):
    blobs, recipe = Blobs(len(counts), noise=0.4, text_noise=0.2), BASELINES[name]
    recipe.fit(blobs.support(counts), blobs.texts()).write(tmp_path / "head")
    assert blobs.recalls(recipe.HEAD.read(tmp_path / "head")).min() > 0.9


def test_folds_never_share_a_photo_or_empty_a_class():
    support = Blobs(3).support([1, 2, 9])
    folds = list(support.folds())
    assert sorted(torch.cat([rows for _, rows in folds]).tolist()) == list(range(1, 12))
    assert all(len(part) + len(rows) == 12 and part.counts.min() > 0 and part.classes == 3 for part, rows in folds)


def test_the_temperature_matches_confidence_to_accuracy():
    labels = torch.arange(4000) % 2
    chosen = labels.where(torch.arange(4000) >= 800, 1 - labels)  # right four times in five
    factor, _ = fit_temperature(torch.eye(2)[chosen], labels)
    assert factor == pytest.approx(math.log(4), abs=0.01)


def test_the_estimate_foretells_accuracy_on_new_photos():
    blobs = Blobs(10, noise=3.5)
    support, fit = blobs.support([40] * 10), lambda part: BASELINES["prototype"].fit(part, blobs.texts())
    actual = 100 * float(blobs.recalls(fit(support)).mean())
    assert 50 < actual < 90
    assert calibrate(fit(support), fit, support).estimate.accuracy == pytest.approx(actual, abs=7)


def test_the_estimate_is_only_as_sure_as_its_smallest_class():
    def estimate(counts):
        blobs = Blobs(len(counts), noise=0.3)
        support, fit = blobs.support(counts), lambda part: BASELINES["prototype"].fit(part, blobs.texts())
        return calibrate(fit(support), fit, support).estimate

    assert estimate([30, 1, 1]) is None
    assert estimate([100, 2]).ci95 > 25 > estimate([51, 51]).ci95


def test_a_photo_in_the_wrong_class_is_the_only_suspect():
    support = Blobs(3, noise=0.5).support([6, 6, 6])
    support.features["embedding"][2] = support.features["embedding"][17]
    photos = pd.DataFrame({"path": [f"{n}.png" for n in range(18)], "label": list("a" * 6 + "b" * 6 + "c" * 6)})
    assert suspects(support, photos)[["path", "looks_like"]].to_numpy().tolist() == [["2.png", "c"]]


def test_metrics_match_values_worked_out_by_hand():
    metrics = accuracy_metrics(np.array([0, 0, 0, 0]), np.array([0, 0, 0, 1]))
    assert (metrics["accuracy"], metrics["balanced_accuracy"]) == (75, 50)
    assert interval(50, 100) == pytest.approx(9.62, abs=0.01)
    assert interval(100, 10) == pytest.approx(100 - 72.25, abs=0.01)
    assert calibration_error(np.array([0.9, 0.9, 0.5, 0.5]), np.array([True, False, True, False])) == 20
