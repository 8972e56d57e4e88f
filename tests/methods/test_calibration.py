import math
from dataclasses import replace

import pytest
import torch

from tests.samples import Blobs
from traitshot.methods.registry import method_named
from traitshot.methods.tuning import fit_temperature
from traitshot.model.calibrating import calibrate
from traitshot.model.calibration import ood_scores
from traitshot.model.held_out import prototypes_of


def test_tuning_judges_scores_at_their_best_temperature():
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


def calibrated(blobs, counts, method="fusion"):
    task, fit = blobs.task(replace(blobs.support(counts), ways=len(counts))), method_named(method).fit
    return (head := fit(task)), calibrate(head, fit, task), task


def confidences(blobs, counts, method):
    head, calibration, _ = calibrated(blobs, counts, method)
    return calibration.probabilities(head.scores(blobs.support([100] * len(counts)).plain(slice(None)))).amax(1)


@pytest.mark.parametrize("method", ["fusion", "prototype", "linear_probe", "gda", "tip_adapter", "zero_shot"])
def test_the_confidence_that_a_fit_gives_is_the_accuracy_on_new_photos(method):
    head, calibration, _ = calibrated(blobs := Blobs(8, noise=3.5), [50] * 8, method)
    queries = blobs.support([400] * 8)
    confidence, answers = calibration.probabilities(head.scores(queries.plain(slice(None)))).max(1)
    right = (answers == queries.labels).float()
    assert 0.3 < right.mean() < 0.9
    for half in confidence.argsort().chunk(2):  # 400 held-out photos fix an accuracy to 5 points, at 95%
        assert float(confidence[half].mean()) == pytest.approx(float(right[half].mean()), abs=0.05)


@pytest.mark.parametrize("method", ["fusion", "prototype", "gda", "tip_adapter", "zero_shot"])
def test_two_photos_give_no_certainty_and_ten_right_answers_no_doubt(method):
    assert confidences(Blobs(2, noise=0.3, text_noise=0), [1, 1], method).max() < 0.98
    assert confidences(Blobs(2, noise=0.3, text_noise=0), [5, 5], method).mean() > 0.85


def test_photos_of_a_class_that_has_only_words_are_not_taken_for_strangers():
    blobs = Blobs(6, noise=0.7, text_noise=0.3)
    head, calibration, task = calibrated(blobs, [12, 12, 12, 12, 0, 0])
    queries = blobs.support([0, 0, 0, 0, 100, 100]).plain(slice(None))
    familiarity = calibration.familiarity(ood_scores(head.scores(queries), queries, prototypes_of(head, task.support)))
    assert (familiarity < calibration.unknown_below).float().mean() < 0.25
    assert calibration.estimate.classes == 6


def test_familiarity_in_a_cascade_does_not_read_the_features_that_a_sure_photo_lacks():
    blobs = Blobs(3, noise=0.5)

    def with_extra(support):
        return replace(
            support, features=support.features | {"extra1.embedding": support.features["embedding"].flip(-1)}
        )

    support, queries = with_extra(blobs.support([4] * 3)), with_extra(blobs.support([20] * 3)).plain(slice(None))
    head = blobs.fit("fusion", support)
    gated = queries | {
        "extra1.embedding": queries["extra1.embedding"] * (unsure := head.needs_extras(queries))[:, None]
    }
    assert not unsure.all()
    assert torch.equal(*(ood_scores(head.scores(own), own, prototypes_of(head, support)) for own in (queries, gated)))
