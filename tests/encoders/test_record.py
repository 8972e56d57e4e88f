"""What a saved model records of its encoders."""

import pytest

from traitshot.config.settings import Settings
from traitshot.core.errors import TraitshotError
from traitshot.data.views import Preprocessing
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.record import EncoderRecord, records_of, restored
from traitshot.encoders.runtime import Runtime

RUNTIME = Runtime.choose("cpu")


@pytest.fixture
def record(tiny):
    return records_of(Extractor.of(Settings(backbone=tiny, extra_encoders=())))[0].model_dump(mode="json")


def test_a_model_sees_photos_as_it_recorded_and_not_as_today(record):
    record["preprocessing"] |= {"interpolation": "bilinear"}
    assert restored([EncoderRecord(**record)], RUNTIME).preprocessing == Preprocessing(32, "bilinear", "squash")


def test_format_1_sees_the_central_square_through_the_first_decoder(record):
    old = EncoderRecord(name=record["name"], weights=record["weights"])
    assert restored([old], RUNTIME).preprocessing == Preprocessing(32, "bicubic", "shortest", decoder=1)


@pytest.mark.parametrize(
    ("change", "cause"), [({"weights": "other"}, "weights"), ({"mean": [0, 0, 0]}, "mean"), ({"pooling": 3}, "newer")]
)
def test_an_encoder_that_would_answer_differently_is_refused(record, change, cause):
    with pytest.raises(TraitshotError, match=cause):
        restored([EncoderRecord(**record | change)], RUNTIME)
