"""Each way to get words, or none, gives a model, on the small backbone."""

import pytest


@pytest.mark.parametrize("method", ["fusion", "traits", "bct"])
@pytest.mark.parametrize("traits", [{}, {"use": "none"}, {"selection": "paper"}], ids=["bank", "none", "paper"])
def test_a_model_is_fitted_without_descriptions(classifier, photos, new_photos, method, traits):
    brief = {"mpg": {"epochs": 1}, "cache": {"epochs": 1}}
    fitted = classifier(method, shots=2, settings={"views": 1, "traits": traits, "bct": brief}).fit(photos)
    if (method, traits) == ("traits", {"use": "none"}):
        assert fitted.score(new_photos) == pytest.approx(1 / 3, abs=0.001)
    else:
        assert fitted.score(new_photos) > 0.6
