"""Classes that are known only by words in a script other than Latin."""

import pytest

from traitshot.config.settings import Settings
from traitshot.core.errors import TraitshotError
from traitshot.encoders.extraction import Extractor
from traitshot.traits.rows import PROPERTY, Row
from traitshot.traits.scripts import require_readable
from traitshot.traits.sources.describe import table_of


@pytest.mark.parametrize("names", [["猫", "狗"], ["кошка", "собака"], ["ねこ", "いぬ"], ["بقرة", "cat"]])
def test_an_english_encoder_needs_photos_or_english_words(classes, tiny, names):
    encoders = Extractor.of(Settings(backbone=tiny, extra_encoders=())).encoders
    with pytest.raises(TraitshotError, match=f"read the script of .*{names[0]}"):
        require_readable(classes(*names), table_of([]), [], encoders)
    require_readable(classes(*names), table_of([]), names, encoders)
    require_readable(classes(*names), table_of(Row(name, PROPERTY, "fur", "file") for name in names), [], encoders)
    require_readable(classes((names[0], "café crème"), "7"), table_of([]), [], encoders)


def test_fit_refuses_them_before_it_saves_a_model_that_guesses(cli, tiny, tmp_path):
    (words := tmp_path / "words.json").write_text('{"猫": ["长胡须"], "狗": ["大耳朵"]}', encoding="utf-8")
    with pytest.raises(SystemExit, match="No encoder can read"):
        cli("fit", "--descriptions", words, "--backbone", tiny, "-S", "extra_encoders=[]", "-o", tmp_path / "model")
