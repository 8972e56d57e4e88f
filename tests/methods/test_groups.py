"""Related photos in folds, tuning and margins."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.samples import Blobs
from traitshot.core.metrics import accuracy_metrics
from traitshot.data.support import Support
from traitshot.methods.registry import method_named
from traitshot.model.calibrating import calibrate
from traitshot.model.held_out import hold_out


def repeated(support, times):
    rows = torch.arange(len(support)).repeat_interleave(times)
    return Support({name: value[rows] for name, value in support.features.items()}, support.labels[rows], groups=rows)


def estimate(blobs, support, method="fusion"):
    task, fit = blobs.task(support), method_named(method).fit
    return calibrate(fit(task), fit, task).estimate


@pytest.mark.parametrize("seed", range(20))
def test_a_fold_splits_no_group_and_empties_no_class(seed):
    labels, groups = (torch.tensor(np.random.default_rng([seed, most]).integers(most, size=30)) for most in (5, 7))
    support = Support({}, labels, groups=groups)
    for part, rows in support.folds():
        assert not set(part.groups.tolist()) & set(groups[rows].tolist())
        assert set(part.labels.tolist()) == set(labels.tolist())


def test_a_photo_without_a_group_stands_alone():
    support = Support.of({}, "aaaab", "ab", ["x", "", "x", "", "x"])
    assert support.group_counts.tolist() == [3, 1]
    assert [rows.tolist() for _, rows in support.folds()] == [[1], [3]]


@pytest.mark.parametrize("method", ["fusion", "prototype"])  # the fits of others change with the copies
def test_copies_of_each_photo_change_neither_the_estimate_nor_its_margin(method):
    blobs = Blobs(6, noise=3.5, text_noise=4)
    support = blobs.support([12] * 6)
    alone, grouped = estimate(blobs, support, method), estimate(blobs, repeated(support, 3), method)
    assert (grouped.photos, grouped.groups) == (216, 72)
    assert grouped.accuracy == pytest.approx(alone.accuracy, abs=5)
    assert grouped.ci95 == pytest.approx(alone.ci95, abs=1)


def test_clips_whose_labels_mean_nothing_do_not_beat_chance():
    blobs = Blobs(2, noise=1000, text_noise=1000)
    clips = repeated(blobs.support([5, 5]), 4)
    assert estimate(blobs, replace(clips, groups=None)).beats_chance
    assert not estimate(blobs, clips).beats_chance


def test_no_fold_reads_a_pool_photo_that_is_related_to_the_support_set():
    blobs, sizes = Blobs(3), []
    pool = blobs.support([10] * 3).plain(slice(None))
    task = replace(blobs.task(blobs.support([2] * 3)), unlabelled=pool, pool_related=torch.arange(30) < 12)

    def fit(task):
        sizes.append(len(task.unlabelled["embedding"]))
        return method_named("prototype").fit(task)

    hold_out(fit(task), fit, task)
    assert sizes == [30, 18, 18]


def test_the_margin_of_a_test_set_counts_its_groups():
    actual, predicted = np.zeros(100), (np.arange(100) < 20) * 1.0
    assert accuracy_metrics(predicted, actual, np.arange(100) // 10) == accuracy_metrics(predicted[::10], actual[::10])
