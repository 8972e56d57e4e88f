import math

import numpy as np
import pytest

from tests.samples import picture


def test_the_parts_add_up_to_the_models_own_odds(fitted):
    image = picture("red", 77)
    explanation, (runner_up, winner) = fitted.explain(image), np.sort(fitted.predict_proba(image)[0])[-2:]
    assert sum(explanation.parts.values()) == pytest.approx(math.log(winner / runner_up), abs=0.01)
    assert set(explanation.neighbours["label"]) == {"red"}


def test_the_map_finds_the_side_that_decides(fitted):
    image = picture("red", 77, (70, 70))
    image.paste(picture("blue", 77, (20, 70)), (50, 0))
    explanation = fitted.explain(image)
    assert explanation.classes["label"][:2].tolist() == ["red", "blue"]
    assert explanation.decision_map[:, :4].min() > explanation.decision_map[:, -1].max()


def test_bct_shows_each_tokens_attention(classifier, photos):
    explanation = classifier("bct", settings={"bct.mpg.epochs": 2}).fit(photos).explain(picture("red", 77))
    assert [(own.shape, round(float(own.sum()), 3)) for own in explanation.token_maps] == [((4, 4), 1)] * 3
    assert list(explanation.parts) == ["class cache", "property cache"]
