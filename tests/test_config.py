import pytest
import yaml

from tests.imports import ROOT
from traitshot.config.reading import make_settings, parse_assignments, read_settings
from traitshot.config.settings import Settings
from traitshot.core.errors import TraitshotError


def keys_of(values, prefix=""):
    own = (keys_of(v, f"{prefix}{k}.") if isinstance(v, dict) else {prefix + k} for k, v in values.items())
    return set().union(*own)


def test_params_yaml_lists_every_default():
    assert read_settings(ROOT / "params.yaml") == Settings()
    assert keys_of(yaml.safe_load((ROOT / "params.yaml").read_bytes())) == keys_of(Settings().model_dump())


def test_assignments_are_read_as_dvc_writes_them():
    settings = make_settings(parse_assignments(["bct.mpg.learning_rate=5e-4", "extra_encoders=[]", "shots=all"]))
    assert (settings.bct.mpg.learning_rate, settings.extra_encoders, settings.shots) == (0.0005, (), "all")


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"shot": 4}, "Did you mean 'shots'"),
        ({"shots": 0}, "shots cannot be 0"),
        ({"bct.mpg.epochs": "many"}, "bct.mpg.epochs cannot be 'many'"),
    ],
)
def test_a_wrong_setting_is_one_line_that_names_it(values, words):
    with pytest.raises(TraitshotError, match=words) as caught:
        make_settings(values)
    assert "\n" not in str(caught.value)


def test_broken_yaml_names_its_line_and_cause(tmp_path):
    (tmp_path / "params.yaml").write_text("llm:\n\tmodel: x\n")
    with pytest.raises(TraitshotError, match=r"line 2: found character '.t'"):
        read_settings(tmp_path / "params.yaml")
