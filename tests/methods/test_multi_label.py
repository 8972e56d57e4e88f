"""Each class against the rest, on made-up features."""

from dataclasses import replace

import pandas as pd
import pytest
import torch
from sklearn.metrics import average_precision_score, roc_auc_score
from torch.nn import functional as F

from tests.samples import Blobs
from traitshot.data.support import MultiLabelSupport
from traitshot.methods.fusion.fit import fit_fusion
from traitshot.model.calibration import Calibration, OperatingPoint
from traitshot.model.multi_label import calibrate_labels, exclusive_classes
from traitshot.traits.rows import Row
from traitshot.traits.summary import Traits

LABELS = list("abcde")


class Mixtures(Blobs):
    """A photo is the sum of its classes' centres, each of which it has three times in ten."""

    def support(self, count):
        members = torch.rand(count, len(self.centres), generator=self.generator) < 0.3
        points = members.float() @ self.centres + self.noise * self._normal(count, self.centres.shape[1])
        return MultiLabelSupport({"embedding": F.normalize(points + 1)[:, None]}, members, ways=len(self.centres))

    def calibrated(self, support, **settings):
        traits = Traits(pd.DataFrame({"label": LABELS}), pd.DataFrame(columns=Row._fields), {}, None, None)
        task = replace(self.task(support, **settings), texts={}, traits=traits)
        calibration = calibrate_labels(fit_fusion, task, torch.zeros(len(support), dtype=torch.bool))
        queries = self.support(2000)
        return calibration, calibration.probabilities(scores_of(fit_fusion(task), queries)), queries.members


def scores_of(head, queries):
    return head.scores(queries.plain(slice(None)))


def test_folds_hold_whole_groups_and_spread_the_photos_without_a_label():
    labels = [["a", "b"], ["a"], ["b"], ["a", "b"], [], [], [], [], ["c", "a"], ["a"]]
    support = MultiLabelSupport.of({}, labels, "abc", ["x", "x", *[""] * 8])
    assert (support.counts.tolist(), support.group_counts.tolist()) == ([5, 3, 1], [4, 3, 1])
    folds = [set(rows.tolist()) for rows in support.fold_rows(4)]
    assert sorted(row for fold in folds for row in fold) == [0, 1, 2, 3, 4, 5, 6, 7, 9]  # the only c is never held out
    assert any({0, 1} <= fold for fold in folds)
    assert [len(fold & {4, 5, 6, 7}) for fold in folds] == [1] * 4


def test_good_words_help_and_wrong_ones_do_little_harm():
    world = Mixtures(5, noise=3, text_noise=0.3)
    task, queries = world.task(world.support(16)), world.support(1000)
    texts = task.texts["embedding"]._replace(logit_scale=20)
    good, none, wrong = (
        average_precision_score(queries.members, scores_of(fit_fusion(replace(task, texts=own)), queries))
        for own in ({"embedding": texts}, {}, {"embedding": texts._replace(names=texts.names.roll(1, 0))})
    )
    assert good > none + 0.05
    assert wrong > none - 0.03


def test_probabilities_are_calibrated_and_the_estimate_is_near_the_truth():
    world = Mixtures(5, noise=3)
    calibration, probabilities, members = world.calibrated(world.support(120))
    for low, high in ((0, 0.2), (0.2, 0.5), (0.5, 0.8), (0.8, 1)):
        within = (probabilities >= low) & (probabilities < high)
        assert float(members[within].float().mean()) == pytest.approx(float(probabilities[within].mean()), abs=0.08)
    estimate = calibration.estimate
    assert estimate.accuracy == pytest.approx(100 * roc_auc_score(members, probabilities), abs=estimate.ci95)
    assert estimate.beats_chance and not estimate.guessed


def test_labels_that_mean_nothing_give_the_base_rates_and_say_so():
    world = Mixtures(5, noise=1000)
    calibration, probabilities, _ = world.calibrated(world.support(80))
    assert not calibration.estimate.beats_chance
    assert len(calibration.estimate.guessed) >= 4
    assert float((probabilities - 0.3).abs().mean()) < 0.1


def test_each_class_keeps_its_own_promise():
    world, misses = Mixtures(5, noise=4), []
    for _ in range(4):
        calibration, probabilities, members = world.calibrated(world.support(100), miss_at_most=["a=10%", "c=20%"])
        misses.append((members & ~calibration.chosen(probabilities)).sum(0) / members.sum(0))
    a, b, c, *_ = torch.stack(misses).mean(0).tolist()
    assert a < 0.13 < b and c < 0.25  # four fits of 30 photos a class leave a standard error of 3 and 4 points
    assert b > 0.3


def test_a_class_that_always_stands_alone_yields_to_the_others():
    defects = [["a", "b"], ["b", "c"], ["a", "c"], ["a"], ["a", "b", "c"]]
    assert exclusive_classes(MultiLabelSupport.of({}, [*defects, *[["good"]] * 4], [*"abc", "good"])) == [3]
    assert exclusive_classes(MultiLabelSupport.of({}, [["a"], ["b"], ["c"]] * 20, "abc")) == []

    point = OperatingPoint(number=0, miss_at_most=0.05, threshold=0.2)
    calibration = Calibration(offsets=[0, 0, 0], exclusive=[2], operating_points=[point])
    probabilities = calibration.probabilities(torch.tensor([[0.1, 0.8, 0.9], [0.3, 0.1, 0.9], [0.1, 0.1, 0.6]]).logit())
    assert probabilities[:, 2].tolist() == pytest.approx([0.2, 0.7, 0.6])
    assert calibration.chosen(probabilities).int().tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 1]]
    assert calibration.ranked(probabilities)[0].tolist() == [[1], [2], [2]]
