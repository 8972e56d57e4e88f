"""Classes that have words and no photos."""

import json

import pytest

from traitshot.config.reading import make_settings
from traitshot.core.errors import TraitshotError
from traitshot.traits.classes import classes_of


@pytest.fixture
def labels_of(tmp_path):
    def find(photographed, described, extra_classes="auto", **options):
        (file := tmp_path / "traits.json").write_text(json.dumps({label: ["a trait"] for label in described}))
        settings = make_settings({"descriptions": file, "traits": {"extra_classes": extra_classes}})
        return classes_of(photographed, settings, **options)["label"].tolist()

    return find


def test_a_described_class_without_photos_is_a_class_and_is_named(labels_of, capsys):
    assert labels_of(["cat", "dog"], ["Cat", "dog", "owl"]) == ["cat", "dog", "owl"]
    assert "no photos: 'owl'" in capsys.readouterr().err


def test_a_larger_catalogue_adds_no_classes_unless_asked_to(labels_of):
    catalogue = ["ant", "bee", "cat", "dog", "owl"]
    assert labels_of(["cat", "dog"], catalogue) == ["cat", "dog"]
    assert labels_of(["cat", "dog"], catalogue, True) == catalogue


def test_extra_classes_can_be_refused_by_a_setting_or_by_a_method(labels_of):
    assert labels_of(["cat", "dog"], ["cat", "dog", "owl"], False) == ["cat", "dog"]
    assert labels_of(["cat", "dog"], ["cat", "dog", "owl"], needs_photos=True) == ["cat", "dog"]


@pytest.mark.parametrize(("label", "key"), [("cat", "cta"), ("cat", "cats"), ("Tomato_Late_blight", "late blight")])
def test_a_misspelt_class_is_an_error(labels_of, label, key):
    with pytest.raises(TraitshotError, match=f"describes '{key}'.*no descriptions for '{label}'"):
        labels_of([label, "dog"], [key, "dog"])


@pytest.mark.parametrize(("label", "key"), [("Tomato_Late_blight", "Tomato_Early_blight"), ("part101", "part102")])
def test_a_sibling_class_is_no_misspelling(labels_of, label, key):
    assert key in labels_of([label, "dog"], [key, "dog"])


def test_without_labelled_photos_every_described_or_named_class_counts(labels_of, tmp_path):
    assert labels_of([], ["owl", "cat", "dog"]) == ["cat", "dog", "owl"]
    (names := tmp_path / "names.csv").write_text("label,name\nn1,cat\nn2,dog\n")
    assert classes_of([], make_settings({"class_names": names}))["name"].tolist() == ["cat", "dog"]
