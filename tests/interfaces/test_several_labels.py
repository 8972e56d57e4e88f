"""Photos with several labels, through the commands and the Python class."""

import io
import itertools
import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.metrics import accuracy_score, average_precision_score, precision_score, recall_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.utils import get_tags

from tests.samples import write_mixtures
from traitshot import FewShotClassifier
from traitshot.core.errors import TraitshotError

CLASSES = ["blue", "green", "red"]


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    return write_mixtures(tmp_path_factory.mktemp("mixed"), 5)


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    return write_mixtures(tmp_path_factory.mktemp("new-mixed"), 2, seed=1)


@pytest.fixture(scope="module")
def several(classifier, training):
    return classifier(multi_label=True).fit(training)


@pytest.fixture(scope="module")
def model(several, tmp_path_factory):
    several.save(folder := tmp_path_factory.mktemp("several"))
    return folder


def arrays(file):
    table = pd.read_csv(file)
    return [str(file.parent / path) for path in table.pop("path")], table.fillna(0).astype(int)


def test_a_photo_gets_all_its_labels_or_none_and_a_saved_model_agrees(several, model, new):
    photos, truth = arrays(new)
    assert several.classes_.tolist() == CLASSES
    assert (several.predict(photos) == truth[CLASSES].to_numpy()).mean() > 0.9
    assert {0, 1, 2, 3} == set(several.predict(photos).sum(1))
    assert (several.predict(photos) == (several.predict_proba(photos) > 0.5)).all()
    assert several.estimate_ > 90
    loaded = FewShotClassifier.load(model)
    assert loaded.multi_label and np.array_equal(loaded.predict_proba(photos), several.predict_proba(photos))
    assert several.predict([photos[0], "missing.png"])[1].tolist() == [None] * 3


def test_every_form_of_y_gives_the_same_model(classifier, several, training, new, tmp_path):
    (X, y), (photos, truth) = arrays(training), arrays(new)
    lists = [list(y.columns[row > 0]) for row in y.to_numpy()]
    for labels in (lists, pd.Series(map(set, lists)), ["; ".join(own) for own in lists]):
        assert np.allclose(
            classifier(multi_label=True).fit(X, labels).predict_proba(photos), several.predict_proba(photos)
        )
    classifier(multi_label=True).fit(X, y).save(tmp_path)
    by_columns = FewShotClassifier.load(tmp_path)
    assert by_columns.classes_.tolist() == ["red", "green", "blue"]
    assert np.allclose(by_columns.predict_proba(photos)[:, ::-1], several.predict_proba(photos))
    right = accuracy_score(truth, by_columns.predict(photos))
    assert by_columns.score(photos, truth.to_numpy()) == several.score(photos, truth) == pytest.approx(right)
    assert several.score(new) == pytest.approx(right, abs=1e-4)


def test_scikit_learn_can_clone_and_cross_validate_it(classifier, training):
    (X, y), estimator = arrays(training), clone(classifier(multi_label=True))
    assert get_tags(estimator).classifier_tags.multi_label and not get_tags(classifier()).classifier_tags.multi_label
    folds = KFold(2, shuffle=True, random_state=0)
    assert cross_val_score(estimator, X, y.to_numpy(), cv=folds, scoring="average_precision").min() > 0.85
    with_empty_column = estimator.fit(X, np.c_[np.zeros(len(X), int), y])
    assert with_empty_column.classes_.tolist() == [0, 1, 2, 3]
    assert with_empty_column.predict(X).sum(0)[0] == 0


def test_predict_lists_the_labels_and_sorts_a_photo_into_each_folder(cli, several, model, new, tmp_path):
    photos, answers = arrays(new)[0], tmp_path / "answers.csv"
    command = ["predict", model, *photos, "-o", answers, "--sort-into", tmp_path / "sorted"]
    cli(*command)
    table, chosen = pd.read_csv(answers, keep_default_na=False), several.predict(photos)
    assert table["label"].tolist() == ["; ".join(itertools.compress(CLASSES, row)) for row in chosen]
    chances = table[[f"p({label})" for label in CLASSES]].to_numpy()
    assert np.allclose(table["confidence"], np.maximum(chances, 1 - chances).prod(1), atol=1e-3)
    assert "Copied 0 photos" in cli(*command).err
    counts = {folder.name: len(list(folder.iterdir())) for folder in (tmp_path / "sorted").iterdir()}
    assert counts == dict(zip(CLASSES, chosen.sum(0), strict=True)) | {"unsorted": (chosen.sum(1) == 0).sum()}

    table.assign(label="red").to_csv(answers, index=False)
    with pytest.raises(SystemExit):
        cli(*command)


def test_evaluate_gives_each_class_its_precision_recall_and_average_precision(cli, several, model, new, tmp_path):
    photos, truth = arrays(new)
    pd.concat([pd.Series(photos, name="path"), truth], axis=1).assign(red=truth["red"][::-1].to_numpy(), pink=1).to_csv(
        table := tmp_path / "mislabelled.csv", index=False
    )
    truth = pd.read_csv(table)[CLASSES]
    classes = pd.DataFrame(json.loads(cli("evaluate", model, table, "--json").out)["classes"])[CLASSES]
    chosen, chances = several.predict(photos), several.predict_proba(photos)
    for name, expected in {
        "precision": precision_score(truth, chosen, average=None),
        "recall": recall_score(truth, chosen, average=None),
        "average_precision": average_precision_score(truth, chances, average=None),
    }.items():
        assert classes.loc[name].tolist() == pytest.approx(100 * expected, abs=0.01)
    printed = cli("evaluate", model, table, "-o", tmp_path / "report.html")
    assert "Mean average precision" in printed.out and "'pink'" in printed.err
    assert "mean average precision" in (tmp_path / "report.html").read_text()


def test_good_is_an_answer_that_comes_alone_and_each_class_may_have_a_miss_rate(cli, tiny, training, new, tmp_path):
    X, y = arrays(training)
    rows = [
        (path, label)
        for path, row in zip(X, y.to_numpy(), strict=True)
        for label in y.columns[row > 0].tolist() or ["good"]
    ]
    pd.DataFrame(rows, columns=["path", "label"]).to_csv(table := tmp_path / "rows.csv", index=False)
    options = ["--backbone", tiny, "-S", "extra_encoders=[]", "--miss-at-most", "red=10%", "--miss-at-most", "blue=20%"]
    printed = cli("fit", table, "--multi-label", *options, "-o", tmp_path / "model").out
    assert "4 classes, 40 photos" in printed and "Estimated AUROC" in printed and "'good' beside another" in printed
    assert "10% of 'red'" in printed and "20% of 'blue'" in printed
    answers = pd.read_csv(io.StringIO(cli("predict", tmp_path / "model", new.parent).out))["label"].dropna()
    assert set(answers[answers.str.contains("good")]) == {"good"}


def test_an_explanation_adds_up_to_the_log_odds_of_the_likeliest_class(several, new, tmp_path):
    photos, truth = arrays(new)
    photo = photos[truth.sum(axis=1).tolist().index(2)]
    explanation, chance = several.explain(photo), several.predict_proba(photo).max()
    assert explanation.to_dict()["label"] == several.predict_table(photo)["label"][0]
    assert sum(explanation.parts.values()) == pytest.approx(np.log(chance / (1 - chance)), abs=0.05)
    assert explanation.neighbours["share"].sum() == pytest.approx(
        explanation.parts["likeness to the support photos"], abs=0.01
    )
    assert explanation.classes["label"][0] in explanation.neighbours["label"][0]
    assert "over its absence" in str(explanation)
    lacking = several.explain(photo, CLASSES[several.predict_proba(photo).argmin()])
    assert sum(lacking.parts.values()) < 0 and lacking.answer == explanation.answer
    explanation.save(tmp_path / "why.png")
    assert Image.open(tmp_path / "why.png").width > 500


def test_suggestions_guess_several_labels(cli, model, new):
    table = pd.read_csv(io.StringIO(cli("suggest", new.parent, "--model", model, "-n", 16).out))
    assert "blue; green; red" in table["guess"].tolist()


def test_the_export_gives_the_same_probabilities(cli, several, model, new, tmp_path):
    import onnxruntime

    photos = arrays(new)[0]
    assert "16 of 16" in cli("export", model, "-o", tmp_path / "model.onnx", "--photos", new.parent).out
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    found = session.run(["probabilities"], {"pixels": np.stack([Image.open(photo) for photo in photos])})[0]
    assert np.allclose(found, several.predict_proba(photos), atol=0.05)
    assert json.loads(session.get_modelmeta().custom_metadata_map["multi_label"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "bct"}, "one label"),
        ({"reject_unknown": True}, "reject_unknown"),
        ({"settings": {"unlabelled": "."}}, "Unlabelled photos"),
        ({"miss_at_most": {"red": 0.1, "blue": 0.01}}, "needs 99 photos"),
    ],
)
def test_what_cannot_work_is_refused_before_any_encoder_is_loaded(training, monkeypatch, options, cause):
    monkeypatch.chdir(training.parent)
    with pytest.raises(TraitshotError, match=cause):
        FewShotClassifier(multi_label=True, backbone="no-such-backbone", **options).fit(training)


def test_a_wrong_y_is_refused(classifier, training):
    X, y = arrays(training)
    for estimator, labels, cause in (
        (classifier(), y, "multi_label=True"),
        (classifier(multi_label=True), 2 * y, "0 or 1"),
        (classifier(multi_label=True), y[1:], "40 images and 39"),
        (classifier(multi_label=True), 0 * y, "label some"),
        (classifier(multi_label=True), [["a;b", "c"]] * len(X), "semicolon"),
    ):
        with pytest.raises(TraitshotError, match=cause):
            estimator.fit(X, labels)
