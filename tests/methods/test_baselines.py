import numpy as np
import pandas as pd
import pytest
import torch

from tests.samples import Blobs
from traitshot.config.settings import Settings
from traitshot.core.metrics import accuracy_metrics, calibration_error, interval
from traitshot.evaluation.suspects import suspects
from traitshot.methods.head_files import read_head, write_head


@pytest.mark.parametrize("counts", [[1, 1], [6, 6, 6], [1, 3, 20]])
@pytest.mark.parametrize("name", Settings().baselines)
def test_a_baseline_learns_and_survives_saving(name, counts, tmp_path):
    blobs = Blobs(len(counts), noise=0.4, text_noise=0.2)
    write_head(blobs.fit(name, blobs.support(counts)), tmp_path / "head")
    assert blobs.recalls(read_head(tmp_path / "head", name)).min() > 0.9


def test_folds_never_share_a_photo_or_empty_a_class():
    support = Blobs(3).support([1, 2, 9])
    folds = list(support.folds())
    assert sorted(torch.cat([rows for _, rows in folds]).tolist()) == list(range(1, 12))
    assert all(len(part) + len(rows) == 12 and part.counts.min() > 0 and part.classes == 3 for part, rows in folds)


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
