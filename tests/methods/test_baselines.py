from dataclasses import replace
from math import exp

import numpy as np
import pandas as pd
import pytest
import torch

from tests.samples import Blobs
from traitshot.config.settings import Settings
from traitshot.core.metrics import accuracy_metrics, calibration_error, interval
from traitshot.evaluation.suspects import suspects
from traitshot.methods.baselines.heads import TipHead
from traitshot.methods.head_files import read_head, write_head
from traitshot.methods.tuning import thinned
from traitshot.model.fitting import fit_head


@pytest.mark.parametrize("counts", [[1, 1], [6, 6, 6], [1, 3, 20]])
@pytest.mark.parametrize("name", Settings().baselines)
def test_a_baseline_learns_and_survives_saving(name, counts, tmp_path):
    blobs = Blobs(len(counts), noise=0.4, text_noise=0.2)
    write_head(blobs.fit(name, blobs.support(counts)), tmp_path / "head")
    assert blobs.recalls(read_head(tmp_path / "head", name)).min() > 0.9


@pytest.mark.parametrize("name", ["zero_shot", "zero_shot_descriptions", "tip_adapter", "tip_adapter_f", "gda"])
def test_names_that_only_an_extra_encoder_can_read_decide(name):
    blobs = Blobs(3, noise=0.4, text_noise=0.2)
    support, queries = blobs.support([1, 1, 1]), blobs.support([50] * 3)
    alike = support.features["embedding"].mean(0).lerp(support.features["embedding"].roll(1, 0), 1e-4)
    features = dict.fromkeys(["embedding", "extra1.embedding", "extra2.embedding"], alike)
    task = blobs.task(replace(support, features=features), extra_encoders=["second", "third"])
    clear = task.texts["embedding"]
    texts = {"embedding": clear._replace(names=clear.names[[0, 0, 0]]), "extra2.embedding": clear}
    photos = dict.fromkeys(features, queries.features["embedding"][:, 0])
    assert fit_head(name, replace(task, texts=texts)).scores(photos).argmax(1).equal(queries.labels)


@pytest.mark.parametrize(
    "classes", [{"labels": [1, 0, 1], "weights": [0.75, 1.5, 0.75]}, {"values": [[0, 0.75], [1.5, 0], [0, 0.75]]}]
)
def test_tip_adapter_sums_each_class_s_affinities_in_either_format(classes):
    state = {"names": [[1.0, 0], [0, 1]], "keys": [[1.0, 0], [0, 1], [0.6, 0.8]], "alpha": 2.0, "beta": 1.0} | classes
    head = TipHead({name: torch.tensor(value) for name, value in state.items()})
    scores = head.scores({"embedding": torch.tensor([[1.0, 0]])})
    assert scores[0].tolist() == pytest.approx([100 + 3 * exp(-1), 1.5 * (1 + exp(-0.4))])


@pytest.mark.parametrize("name", ["linear_probe", "tip_adapter"])
def test_a_baseline_that_is_tuned_on_some_classes_learns_them_all(name, monkeypatch):
    monkeypatch.setattr("traitshot.methods.tuning.ENOUGH_CLASSES", 3)
    blobs = Blobs(7, noise=0.4, text_noise=0.2)
    part, kept = thinned(support := blobs.support([2, 3, 3, 4, 3, 3, 5]))
    assert part.counts.tolist() == support.counts[kept].tolist() == [2, 4, 5]
    assert blobs.recalls(blobs.fit(name, support)).min() > 0.9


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
