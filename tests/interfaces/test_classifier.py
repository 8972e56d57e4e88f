import json
import shutil

import numpy as np
import pytest
import timm
from PIL import Image
from sklearn.base import clone
from sklearn.ensemble import VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_predict, cross_val_score

from tests.fake_llm import FakeLLM
from tests.samples import picture, write_photos
from traitshot import FewShotClassifier, TraitshotError
from traitshot.methods.registry import METHODS

COLOURS = ["blue", "green", "red"]


def unseen():
    return [picture(colour, 77) for colour in COLOURS]


@pytest.mark.parametrize("method", [name for name in METHODS if name != "ecer"])
def test_a_saved_model_predicts_as_it_did(method, classifier, photos, tmp_path):
    model = classifier(method, settings={"bct.mpg.epochs": 2}).fit(photos)
    model.save(tmp_path / "model")
    loaded = FewShotClassifier.load(tmp_path / "model")
    np.testing.assert_allclose(loaded.predict_proba(unseen()), model.predict_proba(unseen()), atol=1e-6)
    assert method.startswith("zero_shot") or loaded.predict(unseen()).tolist() == COLOURS


def test_scikit_learn_can_clone_and_cross_validate_it(classifier, photos):
    paths = sorted(photos.glob("*/*.png"))
    assert cross_val_score(classifier(), paths, [path.parent.name for path in paths], cv=2).tolist() == [1, 1]
    with pytest.raises(NotFittedError):
        clone(classifier()).predict(paths)


def test_labels_keep_their_type_and_probabilities_their_order(classifier, tmp_path):
    images = [np.asarray(picture(colour, seed)) for colour in COLOURS for seed in range(2)]
    classifier().fit(images, [10, 10, 9, 9, 2, 2]).save(tmp_path / "model")
    model = FewShotClassifier.load(tmp_path / "model")
    assert model.classes_.tolist() == [2, 9, 10]
    assert model.predict(unseen()).tolist() == [10, 9, 2]
    assert model.predict_proba(unseen()).argmax(1).tolist() == [2, 1, 0]


def test_awkward_classes_keep_their_own_labels(classifier, tmp_path):
    folders = {"red": "PN-0042", "green": "café_crème", "blue": "猫", "yellow": "{0} $x"}
    data = write_photos(tmp_path / "data", {"red": 1, "green": 2, "blue": 12, "yellow": 3}, folders=folders)
    (names := tmp_path / "names.csv").write_text("label,name\nPN-0042,valve\n猫,valve\n", encoding="utf-8")
    model = classifier(class_names=names).fit(data)
    assert model.predict([picture(colour, 77) for colour in folders]).tolist() == list(folders.values())


def test_one_picture_in_any_format_gets_one_label(fitted, tmp_path):
    image, exif = picture("green", 77), Image.Exif()
    exif[0x0112] = 6
    image.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.JPG", exif=exif)
    for mode, name in [("CMYK", "a.tif"), ("P", "b.png"), ("RGBA", "c.webp"), ("RGB", "d.heic")]:
        image.convert(mode).save(tmp_path / name)
    assert fitted.predict(tmp_path).tolist() == ["green"] * 5


def test_a_new_class_encodes_only_its_photos(classifier, photos, tmp_path, empty_store, capsys):
    classifier().fit(data := shutil.copytree(photos, tmp_path / "data"))
    classifier().fit(write_photos(data, {"yellow": 5}))
    assert "Encoded 5 image views; 24 came from the store." in capsys.readouterr().err


def test_a_photo_of_no_known_class_gets_none(classifier, tmp_path):
    model = classifier(reject_unknown=True).fit(write_photos(tmp_path, {"red": 20, "green": 20}))
    assert model.predict([picture("blue", seed) for seed in range(5)]).tolist() == [None] * 5
    assert model.predict([picture("red", seed) for seed in range(70, 80)]).tolist().count("red") >= 8


def test_photos_seen_in_fitting_never_raise_a_score(fitted, photos):
    seen = sorted(photos.glob("red/*.png"))
    assert fitted.score([*seen, picture("red", 77), picture("blue", 77)], ["red"] * 10) == 0.5
    with pytest.raises(TraitshotError, match="fitted on every one"):
        fitted.score(photos)


def test_one_class_is_refused_if_it_has_too_few_photos_to_tell_what_is_unusual(classifier, tmp_path):
    with pytest.raises(TraitshotError, match="two or more"):
        classifier().fit(write_photos(tmp_path, {"red": 2}))


def test_missing_labels_are_no_class_and_equal_numbers_are_one_label(classifier):
    images = [picture(colour, seed) for colour in COLOURS for seed in range(2)]
    assert classifier().fit(images, ["a", "a", "b", "b", np.nan, None]).classes_.tolist() == ["a", "b"]
    assert classifier().fit(images, [1, 1, 2, 2, 3, 3]).score(unseen(), [1.0, 2.0, np.nan]) == 1


def test_classes_outside_the_training_split_do_not_stop_fitting_or_scoring(classifier, tmp_path):
    write_photos(tmp_path / "data/train", {"red": 2, "green": 2})
    write_photos(tmp_path / "data/test", {"red": 1, "blue": 1}, seed=1)
    model = classifier().fit(tmp_path / "data")
    (tmp_path / "data/test/blue/0.png").write_text("damaged")
    assert model.score(tmp_path / "data/test") == 1


def test_a_wrapper_that_recodes_the_labels_does_not_erase_the_names(classifier, photos, tmp_path):
    paths = sorted(photos.glob("*/[01].png"))
    labels, images = [path.parent.name for path in paths], [Image.open(path) for path in paths]
    (names := tmp_path / "names.csv").write_text("label,name\nred,ruby\nblue,sky\ngreen,grass\n")

    def names_after_voting(X, **options):
        voting = VotingClassifier([("ours", classifier("zero_shot", **options))], voting="soft").fit(X, labels)
        return {entry.label: entry.name for entry in voting.estimators_[0].model_.manifest.classes}

    assert names_after_voting(paths) == {0: "blue", 1: "green", 2: "red"}
    with pytest.raises(TraitshotError, match="which is which of 'blue', 'green', 'red'"):
        names_after_voting(images, class_names=names)
    names.write_text("label,name\n2,ruby\n0,sky\n1,grass\n")
    assert names_after_voting(images, class_names=names) == {0: "sky", 1: "grass", 2: "ruby"}
    with pytest.raises(TraitshotError, match="Give class_names"):
        names_after_voting(images)


def test_the_users_own_numbering_of_folders_gets_the_right_traits(classifier, photos, tmp_path):
    paths = sorted(photos.glob("*/[01].png"))
    (traits := tmp_path / "traits.csv").write_text("label,text\nred,a glow\nblue,a haze\ngreen,a blade\n")
    model = classifier(descriptions=traits).fit(paths, [2, 2, 0, 0, 1, 1])
    assert {entry.label: entry.name for entry in model.model_.manifest.classes} == {2: "blue", 0: "green", 1: "red"}
    assert model.predict_proba(unseen()).argmax(1).tolist() == [2, 0, 1]


def test_a_model_fitted_on_codes_is_evaluated_on_the_folders_or_the_names(cli, classifier, photos, tmp_path):
    paths = sorted(photos.glob("*/[01].png"))
    (names := tmp_path / "names.csv").write_text("label,name\nred,ruby\nblue,sky\ngreen,grass\n")
    classifier(class_names=names).fit(paths, [2, 2, 0, 0, 1, 1]).save(tmp_path / "model")
    data = write_photos(tmp_path / "new", {"red": 1, "green": 2, "blue": 3}, 1, {"green": "grass", "blue": "2"})
    metrics = json.loads(cli("evaluate", tmp_path / "model", data, "--json").out)
    assert metrics["confusion"] == {"1": {"1": 1}, "0": {"0": 2}, "2": {"2": 3}}


def test_numbered_images_in_memory_get_named_traits_only_through_class_names(classifier, tmp_path):
    images, codes = [picture(colour, seed) for colour in ("red", "blue") for seed in (0, 1)], [0, 0, 1, 1]
    (traits := tmp_path / "traits.csv").write_text("label,text\nblue,a haze\nred,a glow\n")
    (names := tmp_path / "names.csv").write_text("label,name\n0,red\n1,blue\n")
    with pytest.raises(TraitshotError, match="which is which of 'blue', 'red'"):
        classifier(descriptions=traits).fit(images, codes)
    classes = classifier(descriptions=traits, class_names=names).fit(images, codes).model_.manifest.classes
    assert [(entry.label, entry.name) for entry in classes] == [(0, "red"), (1, "blue")]


def test_a_class_in_words_leaves_numbers_and_a_wrappers_columns_alone(classifier, photos, tmp_path):
    paths, traits = sorted(photos.glob("*/[01].png")), tmp_path / "traits.csv"
    traits.write_text("label,text\n10,a haze\n9,a blade\n2,a glow\nyellow,a lemon\n")
    model = classifier(descriptions=traits).fit(paths, [10, 10, 9, 9, 2, 2])
    assert (model.classes_.tolist(), model.predict(unseen()).tolist()) == ([2, 9, 10, "yellow"], [10, 9, 2])

    traits.write_text("label,text\nblue,a haze\ngreen,a blade\nred,a glow\nyellow,a lemon\n")
    labels = [path.parent.name for path in paths]
    chances = cross_val_predict(classifier(descriptions=traits), paths, labels, cv=2, method="predict_proba")
    assert chances.argmax(1).tolist() == [0, 0, 1, 1, 2, 2]


def test_a_class_in_words_needs_an_encoder_that_reads_them_for_every_photo(classifier, photos, tiny, tmp_path):
    sizes = {"channels": [8, 8, 16, 16]}
    network = timm.create_model("resnet10t", num_classes=0, pretrained_cfg_overlay={"input_size": (3, 32, 32)}, **sizes)
    timm.models._hub.save_for_hf(network, tmp_path / "resnet", model_args=sizes, safe_serialization=True)
    (traits := tmp_path / "traits.csv").write_text("label,text\nred,a glow\nyellow,a lemon\n")
    model = classifier(backbone=str(tmp_path / "resnet"), descriptions=traits, shots=2)
    with pytest.raises(TraitshotError, match="'yellow' has no photos, and no encoder reads text"):
        model.fit(photos)
    assert not model.set_params(extra_encoders=[tiny]).fit(photos).model_.head.cascades
    assert model.set_params(extra_encoders=[], descriptions=None).fit(photos).model_.manifest.words.weight is None


def test_a_loaded_model_fits_again_with_its_names_and_traits(classifier, photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "names.csv").write_text("label,name\nred,ruby\nblue,sky\ngreen,grass\n")
    (tmp_path / "traits.csv").write_text("label,text\nred,a glow\nblue,a haze\ngreen,a blade\n")
    classifier(class_names="names.csv", descriptions="traits.csv").fit(photos).save("model")
    monkeypatch.chdir(photos)
    red = FewShotClassifier.load(tmp_path / "model").fit(photos).model_.manifest.classes[2]
    assert red.name == "ruby"
    assert "a glow" in [trait.text for trait in red.traits]


def test_a_refit_asks_the_same_llm_and_never_another_server(classifier, photos, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    with FakeLLM() as llm:
        classifier(llm=llm.model, settings={"llm.api_base": llm.api_base}).fit(photos).save(tmp_path)
    assert llm.api_base not in (tmp_path / "model.json").read_text()
    loaded = FewShotClassifier.load(tmp_path)
    assert loaded.llm == llm.model
    with pytest.raises(TraitshotError, match="api_base"):
        loaded.fit(photos)


def test_unlabelled_photos_come_as_a_folder_or_as_images(classifier, photos, new_photos):
    for pile, size in [(new_photos, 9), (unseen(), 3), ([], 0)]:
        model = classifier(shots=1).fit(photos, unlabelled=pile)
        assert (model.model_.manifest.unlabelled, model.predict(unseen()).tolist()) == (size, COLOURS)
