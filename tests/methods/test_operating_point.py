import json
import re

import numpy as np
import pytest
import torch

from tests.samples import picture, write_photos
from traitshot import FewShotClassifier, TraitshotError
from traitshot.config.reading import make_settings
from traitshot.data.support import Support
from traitshot.model.calibration import Calibration, OperatingPoint
from traitshot.model.operating_point import operating_point


def point_of(chances, labels, rate, groups=None):
    chances = torch.tensor(chances, dtype=torch.float32)
    photos = Support({}, torch.tensor(labels), groups=None if groups is None else torch.tensor(groups))
    return operating_point(0, rate, torch.stack([chances, 1 - chances], 1), photos)


@pytest.mark.parametrize(("count", "place"), [(19, 1), (38, 1), (39, 2), (99, 5)])
def test_the_threshold_is_the_conformal_order_statistic(count, place):
    assert point_of(np.arange(count, 0, -1) / 1000, [0] * count, 0.05).threshold == pytest.approx(place / 1000)


def test_over_many_draws_the_miss_rate_is_the_promised_one_also_in_bursts():
    rng = np.random.default_rng(0)  # with uniform scores, the threshold is the true miss rate
    draws = [point_of(rng.random(19).repeat(3), [0] * 57, 0.1, np.arange(57) // 3).threshold for _ in range(500)]
    assert 0.08 < np.mean(draws) < 0.1 + 0.006  # two standard errors


def test_false_alarms_count_the_other_photos_that_reach_the_threshold():
    assert point_of([0.2, 0.6, 0.9, 0.1, 0.3, 0.15, 0.05], [0, 0, 0, 1, 1, 1, 1], 0.25).false_alarms == 25


def test_a_class_that_reaches_its_threshold_is_the_answer_and_keeps_its_probability():
    calibration = Calibration(operating_points=[OperatingPoint(number=1, miss_at_most=0.05, threshold=0.2)])
    classes, chances = calibration.ranked(torch.tensor([[0.75, 0.25], [0.875, 0.125]]))
    assert (classes.tolist(), chances.tolist()) == ([[1], [0]], [[0.25], [0.875]])


@pytest.mark.parametrize("promise", ["a.b=c=5%", "a.b=c = 5 %", "a.b=c=0.05", "a.b=c=5,0%"])
def test_a_rate_is_read_as_people_type_it(promise):
    assert make_settings({"miss_at_most": promise}).miss_rates == {"a.b=c": 0.05}


@pytest.mark.parametrize(
    ("promise", "cause"),
    [
        ("red=5", "between 0 and 100%"),
        ("pink=50%", "no class"),
        ({"red": 0.5, "blue": 0.5}, "one class only"),
        ("Red=5%", "needs 19 photos of it, and has 8, which allows 11.2%. Add 11"),
    ],
)
def test_a_promise_that_cannot_be_kept_is_refused(classifier, photos, promise, cause):
    with pytest.raises(TraitshotError, match=cause):
        classifier(miss_at_most=promise).fit(photos)


def test_a_promise_may_name_a_class_by_its_code(classifier, photos):
    paths = sorted(photos.rglob("*.png"))
    model = classifier(miss_at_most={2: 0.25}).fit(paths, [0] * 8 + [1] * 8 + [2] * 8).model_
    assert [model.manifest.classes[point.number].name for point in model.manifest.calibration.operating_points] == [
        "red"
    ]


def test_the_operating_point_is_printed_saved_and_used(cli, tiny, tmp_path):
    write_photos(data := tmp_path / "data", {"red": 19}, folders={"red": "bad"})
    write_photos(data, {"red": 19}, seed=1, folders={"red": "good"})
    options = "--backbone", tiny, "-S", "extra_encoders=[]", "--miss-at-most", "bad=5%"
    printed = cli("fit", data, "-o", tmp_path / "model", *options).out
    assert printed.startswith("This model may be no better than guessing")
    assert "at most 5% of 'bad'" in printed
    model, new = FewShotClassifier.load(tmp_path / "model"), [picture("red", 5000 + seed) for seed in range(40)]
    (point,) = json.loads((tmp_path / "model/model.json").read_bytes())["calibration"]["operating_points"]
    alarms, most = map(float, re.search(r"false alarms on ([\d.]+)% .* at most (\d+)%", printed).groups())
    assert round(point["false_alarms"], 1) == alarms <= most <= 100
    flagged, chances = model.predict(new) == "bad", model.predict_proba(new)[:, 0]
    assert flagged.tolist() == (chances >= point["threshold"]).tolist()
    assert flagged.sum() > (chances > 0.5).sum()
    assert model.miss_at_most == {"bad": 0.05}
