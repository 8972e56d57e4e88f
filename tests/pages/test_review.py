import csv
import json
import shutil

import pandas as pd
import pytest

from tests.pages.conftest import FOLDERS
from tests.samples import picture, write_photos
from traitshot.data.thumbnails import PIXEL_HASH_DIGITS
from traitshot.model.model import Model
from traitshot.report.review import review_page

RED, GREEN, BLUE = FOLDERS.values()


@pytest.fixture
def pile(tmp_path, monkeypatch):
    """Twelve photos without labels, in the working folder."""
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / 'pile, "é" #1').mkdir()
    for colour in ("red", "green", "blue", "yellow"):
        for number in range(3):
            picture(colour, 700 + number).save(folder / f"{colour}{number}.png")
    return folder


@pytest.fixture
def opened(cli, awkward_model, pile, page):
    def open_page(*options):
        cli("review", awkward_model, pile.name, "-o", "review.html", *options)
        page.goto((pile.parent / "review.html").as_uri())
        return page

    return open_page


def card(page, name):
    return page.locator(f'.card[title$="{name}.png"]')


def saved(page, folder):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(file := folder / "Downloads" / download.value.suggested_filename)
    rows = list(csv.DictReader(file.read_text(encoding="utf-8").splitlines()))
    return file, {row["path"].rpartition("/")[2].removesuffix(".png"): row["label"] for row in rows}


def test_labels_from_keys_and_clicks_survive_a_reload_and_can_be_fitted(opened, cli, tiny, tmp_path, monkeypatch):
    page = opened("-n", 0)
    card(page, "red0").click()
    page.keyboard.press("Enter")
    card(page, "green0").locator(".accept").click()
    card(page, "blue0").click()
    page.keyboard.press("3")
    card(page, "blue1").click()
    page.fill("#name", " SKY  blue")
    page.keyboard.press("Enter")
    card(page, "yellow0").click()
    card(page, "yellow1").click(modifiers=["Control"])
    page.keyboard.type("/@<img src=x onerror=alert(2)>\n")
    page.reload()
    card(page, "yellow2").click()
    page.click("#classes button:has-text('onerror')")

    file, labels = saved(page, tmp_path)
    new = "@<img src=x onerror=alert(2)>"
    expected = {"red0": RED, "green0": f"'{GREEN}", "blue0": BLUE, "blue1": BLUE}
    assert labels == expected | {f"yellow{number}": f"'{new}" for number in range(3)}
    monkeypatch.chdir(file.parent)
    cli("fit", file.name, "-o", "model", "--backbone", tiny, "-S", "extra_encoders=[]", "-S", "views=1")
    classes = json.loads((file.parent / "model/model.json").read_bytes())["classes"]
    assert {entry["label"]: len(entry["photos"]) for entry in classes} == {RED: 1, GREEN: 1, BLUE: 2, new: 3}


def test_accepting_in_bulk_spares_corrections_and_is_undone_in_one_step(opened, pile, tmp_path):
    for file in pile.glob("yellow*"):
        file.unlink()
    page = opened("-n", 0)
    card(page, "red1").click()
    page.keyboard.press("3")
    page.locator("section", has=card(page, "red0")).locator(".accept-shown").click()
    assert saved(page, tmp_path)[1] == {"red0": RED, "red1": BLUE, "red2": RED}
    page.keyboard.press("z")
    assert saved(page, tmp_path)[1] == {"red1": BLUE}


def test_the_suggested_come_first_and_then_each_class_from_its_most_doubtful(opened, awkward_model, pile):
    shutil.copy(awkward_model.parent / "photos" / BLUE / "0.png", pile / "fitted.png")
    page = opened("-n", 2)
    first, *others = page.locator("section").all()
    assert (first.locator(".card").count(), page.locator(".card").count()) == (2, 13)
    for section in others:
        assert len(set(section.locator(".card b").all_text_contents())) == 1
        sure = [int(text.split("%")[0]) for text in section.locator(".card span").all_text_contents() if "%" in text]
        assert sure == sorted(sure)
    assert card(page, "fitted").locator("span").text_content() == "fitted as sky blue"
    page.keyboard.press("Space")
    page.wait_for_function("() => document.querySelector('#large img').naturalWidth === 60")


def test_a_second_round_opens_no_image_and_keeps_the_labels(opened, monkeypatch):
    opened().keyboard.press("Enter")
    monkeypatch.setattr("PIL.Image.open", None)
    assert opened().inner_text("#progress") == "1 of 12 labelled"


def test_a_large_page_builds_and_accepts_only_the_cards_that_it_shows(awkward_model, pile, page, monkeypatch):
    thumbnail = (pile / "red0.png").read_bytes()[:8]
    monkeypatch.setattr("traitshot.report.review.thumbnails", lambda photos, _: [thumbnail] * len(photos))
    ids = [str(number).zfill(PIXEL_HASH_DIGITS) for number in range(5000)]
    photos = pd.DataFrame({"picture": ids, "path": str(pile), "predicted": RED, "confidence": 0.5, "rank": None})
    content = review_page(Model.load(awkward_model), photos, None, "many", "labels.csv")
    (file := pile / "many.html").write_text(content, encoding="utf-8")
    page.goto(file.as_uri())
    page.click(".more")
    page.click(".accept-shown")
    assert (page.locator(".card").count(), page.inner_text("#progress")) == (288, "288 of 5000 labelled")


def test_a_review_never_replaces_another_page(cli, awkward_model, pile):
    cli(
        "evaluate",
        awkward_model,
        write_photos(pile.parent / "tests", dict.fromkeys(FOLDERS, 1), 23, FOLDERS),
        "-o",
        "page.html",
    )
    with pytest.raises(SystemExit, match="--force"):
        cli("review", awkward_model, pile, "-o", "page.html")
