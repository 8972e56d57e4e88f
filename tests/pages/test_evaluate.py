import hashlib
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.pages.conftest import CUT_OFF, FOLDERS
from tests.samples import write_photos
from traitshot.config.settings import Settings
from traitshot.data.index import index_data
from traitshot.data.reader import DataReader
from traitshot.encoders.runtime import Runtime
from traitshot.evaluation.comparison import PairedTest
from traitshot.evaluation.mistakes import confused_pairs, confusion_matrix
from traitshot.evaluation.saved_model import Evaluation, evaluate_model, share_right
from traitshot.model.evidence import Trait, WordsVerdict
from traitshot.model.model import Model
from traitshot.report.page import Extras, report_page

RED, GREEN, BLUE = FOLDERS.values()


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Three photos per class, and two red ones that are labelled as blue."""
    folder = write_photos(tmp_path_factory.mktemp("tests"), dict.fromkeys(FOLDERS, 3), 21, FOLDERS)
    for file in write_photos(tmp_path_factory.mktemp("wrong"), {"red": 2}, 22).glob("red/*"):
        file.rename(folder / BLUE / f"wrong{file.name}")
    return folder


@pytest.fixture(scope="module")
def inputs(awkward_model, data):
    images = index_data(data, for_fitting=False).images
    return Model.load(awkward_model), images, DataReader(data), Runtime.of(Settings())


def test_the_confusion_matrix_and_the_wrong_photos_are_printed(cli, awkward_model, data):
    metrics = json.loads(cli("evaluate", awkward_model, data, "--json").out)
    assert metrics["confusion"] == {RED: {RED: 3}, GREEN: {GREEN: 3}, BLUE: {BLUE: 3, RED: 2}}
    assert sorted(row["path"] for row in metrics["wrong"]) == ["sky_blue/wrong0.png", "sky_blue/wrong1.png"]
    text = cli("evaluate", awkward_model, data).out
    assert " 3:  2  .  3  sky_blue" in text.splitlines()
    assert f"sky_blue/wrong1.png: sky_blue, taken for {RED}" in text


def test_the_score_weighs_photos_and_counts_an_unknown_class_as_wrong(inputs):
    model, images, *rest = inputs
    images = images.assign(weight=1.0 + images["path"].str.contains("wrong")).replace({"label": {GREEN: "teal"}})
    assert share_right(model, images, *rest) == pytest.approx(6 / 13)


def test_a_label_that_the_model_holds_in_another_unicode_form_is_the_same_class(awkward_model, inputs):
    model, images = Model.load(awkward_model), inputs[1].replace({"label": {BLUE: "bl\u00e9"}})
    model.manifest.classes[-1].label = "ble\u0301"
    assert evaluate_model(model, images, *inputs[2:]).metrics["accuracy"] == 81.82


def test_a_model_of_format_1_knows_its_deep_photos_again(awkward_model, inputs, data, tmp_path):
    folder, model = shutil.copytree(data, tmp_path / "data"), Model.load(awkward_model)
    Image.fromarray(np.array([[0, 4600]], np.uint16)).save(folder / BLUE / "deep.png")
    as_it_was_decoded = hashlib.sha256(b"(2, 1)" + bytes([0, 0, 0, 18, 18, 18])).hexdigest()[:16]
    model.manifest.classes[-1].photos[0] = (as_it_was_decoded, "deep.png")
    model.manifest.encoders[0].preprocessing = None
    evaluation = evaluate_model(model, index_data(folder).images, DataReader(folder), inputs[-1])
    assert evaluation.metrics["left_out"]["seen_in_fitting"] == 1


@pytest.mark.parametrize(("wins", "losses", "p"), [(0, 0, 1), (3, 3, 1), (5, 0, 2 / 32), (9, 1, 22 / 1024)])
def test_the_paired_test_counts_only_the_photos_that_one_method_got_right(wins, losses, p):
    first, second = pd.Series(list("ab" + "a" * wins + "b" * losses)), pd.Series(list("ac" + "b" * wins + "a" * losses))
    test = PairedTest.of(first, second, pd.Series("a", first.index))
    assert (*test, test.p, test.beyond_noise) == (wins, losses, pytest.approx(p), p < 0.05)


def test_a_pair_is_confused_in_both_directions():
    table = pd.DataFrame({"label": list("aabccdddd"), "predicted": list("bbadddddd"), "confidence": 0.5})
    assert [rows.index.tolist() for rows in confused_pairs(table)] == [[0, 1, 2], [3, 4]]
    assert confused_pairs(table.tail(4)) == []
    assert confusion_matrix(table, 2).to_numpy().tolist() == [[0, 2], [1, 0]]


def test_a_report_replaces_only_a_report(cli, awkward_model, data, tmp_path):
    (file := tmp_path / "page.html").write_text("<p>mine")
    with pytest.raises(SystemExit, match="--force"):
        cli("evaluate", awkward_model, data, "-o", file)
    assert file.read_text() == "<p>mine"
    cli("evaluate", awkward_model, data, "-o", file, "--force")
    assert "Wrote" in cli("evaluate", awkward_model, data, "-o", file).err


def test_the_report_shows_the_confused_photos_and_fits_a_dark_phone(cli, awkward_model, data, page, tmp_path):
    cli("evaluate", awkward_model, data, "-o", file := tmp_path / "report.html")
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    page.goto(file.as_uri())
    assert page.inner_text("h1").startswith("81.8% ± ")
    assert page.locator("#pairs h3").all_inner_texts() == ["sky blue was taken for <script>alert(1) twice"]
    assert page.locator("#pairs img").evaluate_all("all => all.map(img => img.naturalWidth > 0)") == [True, True]
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 28)"
    assert str(data) not in file.read_text(encoding="utf-8")


def test_the_report_judges_the_lead_and_finds_every_phrase(inputs, page, tmp_path):
    model, _, read, _ = inputs
    evaluation = evaluate_model(*inputs)
    model.manifest.classes[0].traits = [Trait(text=f"<b>trait {n}", score=0.5 - n / 10) for n in range(9)]
    model.manifest.words = WordsVerdict(weight=0.25, contradicted=[BLUE])
    answers = pd.DataFrame({"gda": GREEN, "fusion": evaluation.predictions["predicted"]})
    clusters = pd.DataFrame({"cluster": [0] * 9 + [1], "name": "a name", "text": [f"phrase {n}" for n in range(10)]})
    extras = Extras(answers, clusters=clusters, descriptions=pd.DataFrame({"label": [BLUE], "text": ["unused words"]}))
    (file := tmp_path / "report.html").write_text(report_page(model, evaluation, read, "x", extras), encoding="utf-8")
    page.goto(file.as_uri())
    assert page.inner_text("#lead b") == "fusion leads gda by 54.5 points, which is beyond the noise."
    assert "The photos contradict the words for sky blue." in page.inner_text("body")
    for table, wanted, found in [
        ("classes", "TRAIT 8", "-0.30\n<b>trait 8"),
        ("classes", "unused", "unused words"),
        ("clusters", "phrase 8", "phrase 8"),
    ]:
        page.fill(f"[data-table={table}]", wanted)
        assert found in page.locator(f"#{table} .row:visible").inner_text()
        assert [text.lower() for text in page.locator(f"#{table} mark").all_inner_texts()] == [wanted.lower()]
    page.fill("[data-table=classes]", "(zebra")
    assert (page.locator("output").first.inner_text(), page.locator("#classes mark").count()) == ("Nothing matches.", 0)


@pytest.fixture
def crowded(inputs, page, tmp_path):
    """A report on 30 classes with long names, 230 suspects, 60 mistakes in one pair, and 20 clusters."""
    model, images, read, _ = inputs
    model = Model(model.manifest.model_copy(deep=True), model.head, model.evidence)
    labels = [f"Tomato___Spider_mites_Two-spotted_spider_mite_{n}" for n in range(30)]
    traits = [Trait(text="pale spots", score=-0.4, share=0.3), Trait(text="w" * 80, score=-0.9, share=0.0)]
    entry = model.manifest.classes[0]
    model.manifest.classes = [entry.model_copy(update={"label": x, "name": x, "traits": traits}) for x in labels]
    photo = images.iloc[0][["path", "picture"]].to_dict()
    pairs = [(0, 1)] * 60 + [(n, n) for n in range(30)] * 120 + [(n, n - 1) for n in range(2, 30)]
    rows = [photo | {"label": labels[a], "predicted": labels[b], "confidence": 0.5} for a, b in pairs]
    table, points = pd.DataFrame(rows), np.random.default_rng(0).random((2, 200))
    phrases = pd.DataFrame({"cluster": np.arange(200) % 20, "text": [f"a long phrase, number {n}" for n in range(200)]})
    phrases["name"] = "sleeves, long-sleeved, buttoned"
    scores = pd.DataFrame(
        [(label, n, n / 20) for label in labels for n in range(20)], columns=["label", "cluster", "score"]
    )
    extras = Extras(
        table[["predicted", "label"]].set_axis(["my_package.methods:a_method_of_my_own_making", "gda"], axis=1),
        support=table.head(1),
        suspects=table.head(230)[["path", "label"]].assign(looks_like=labels[1]),
        clusters=phrases,
        cluster_scores=scores,
        properties=scores.query("cluster > 16").assign(rank=1),
        cluster_map=phrases.assign(x=points[0], y=points[1]),
    )
    (file := tmp_path / "report.html").write_text(report_page(model, Evaluation.of(table), read, "x", extras), "utf-8")
    page.goto(file.as_uri())
    return page


def test_no_box_of_a_crowded_report_is_smaller_than_its_content(crowded):
    for width in (360, 390, 700, 1100, 1400):
        crowded.set_viewport_size({"width": width, "height": 800})
        assert crowded.evaluate(CUT_OFF) == [], width


def test_a_list_says_how_long_it_is_and_a_doubted_trait_how_much_it_counts(crowded):
    assert crowded.locator("#suspects figure:visible").count() == 12
    crowded.click("#suspects + button:text('Show all 200')")
    assert crowded.locator("#suspects figure:visible").count() == 200
    assert crowded.locator(".cut").all_inner_texts() == [
        "This page holds the first 48 of 60 photos.",
        "This page holds the first 200 of 230 photos.",
    ]
    assert crowded.locator(".heat tbody tr").last.locator("td.chosen").all_inner_texts() == ["0.95"] * 20
    assert "These are 5 of 29 pairs." in crowded.inner_text("body")
    assert crowded.locator("#classes li small").all_inner_texts()[:2] == ["counts 30%", "does not count"]
