import csv
import json
import shutil
from collections import Counter

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.pages.conftest import CUT_OFF, FOLDERS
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
        assert len(set(section.locator("figcaption b").all_text_contents())) == 1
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


@pytest.fixture
def phone(opened, page):
    """A screen so small that most of the twelve photos are out of view."""
    page.set_viewport_size({"width": 360, "height": 600})
    return opened("-n", 0)


def test_clicks_never_add_to_a_selection_that_the_page_made(opened, tmp_path):
    page = opened("-n", 0)
    for modifier in ("Shift", "Control"):
        page.reload()
        page.locator(".card").last.click(modifiers=[modifier])
        assert page.inner_text("#chosen") == ", 1 selected"
    card(page, "red0").click()
    page.keyboard.press("1")
    for name in ("blue0", "blue1", "green0"):
        card(page, name).click(modifiers=["Control"])
    assert page.inner_text("#chosen") == ", 3 selected"
    page.keyboard.press("3")
    page.keyboard.press("Escape")
    page.keyboard.press("2")
    assert (page.inner_text("#chosen"), page.inner_text("#notice")) == ("", "Select a photo first.")
    assert saved(page, tmp_path)[1] == {"red0": RED, "blue0": BLUE, "blue1": BLUE, "green0": BLUE}


def test_a_key_labels_no_photo_that_is_out_of_view(phone):
    first, last = phone.locator(".card").first, phone.locator(".card").last
    last.scroll_into_view_if_needed()
    phone.keyboard.press("1")
    assert phone.inner_text("#progress") == "0 of 12 labelled"
    expect(first).to_be_in_viewport()
    last.locator(".accept").click()
    phone.keyboard.press("1")
    assert phone.locator(".labelled").evaluate_all("all => all.map(own => own.title)") == [last.get_attribute("title")]
    phone.reload()
    expect(phone.locator(".selected")).to_be_in_viewport(ratio=1)


def test_a_double_click_or_a_held_key_labels_one_photo(opened):
    page = opened("-n", 0)
    page.locator("#classes button").first.dblclick()
    for key in ("2", "Enter"):
        for _ in range(4):
            page.keyboard.down(key)
        page.keyboard.up(key)
    assert page.inner_text("#progress") == "3 of 12 labelled"


def test_new_classes_keep_their_keys_and_their_photos_can_be_found(opened):
    page = opened("-n", 0)
    for name, text in [("yellow2", "zinc"), ("red0", "amber"), ("yellow2", "amber"), ("yellow0", "zinc")]:
        card(page, name).click()
        page.keyboard.type(f"/{text}\n")
    page.reload()
    assert page.locator("#classes button").all_text_contents()[3:] == ["4zinc1", "5amber2"]
    page.click("nav :text('My labels')")
    assert [own.locator(".card").count() for own in page.locator("section").all()] == [1, 2]


def test_removing_all_labels_asks_first(opened):
    page = opened()
    page.keyboard.press("Enter")
    for answer, left in [("dismiss", "1 of 12 labelled"), ("accept", "0 of 12 labelled")]:
        page.once("dialog", lambda dialog, answer=answer: getattr(dialog, answer)())
        page.click("#reset")
        assert page.inner_text("#progress") == left


def test_a_typed_class_is_dropped_by_escape_and_never_a_twin_of_another(opened, tmp_path):
    page = opened("-n", 0)
    page.keyboard.type("/gla")
    page.keyboard.press("Escape")
    for text in ("metal", "Metal.", "me\u200btal", "Straße", "STRASSE", "7", "7.0", "sky blue."):
        page.keyboard.type(f"/{text}\n")
    assert Counter(saved(page, tmp_path)[1].values()) == {"metal": 3, "Straße": 2, "7": 2, BLUE: 1}


def test_labels_that_release_0_2_0_left_in_the_browser_are_kept(opened, tmp_path):
    page = opened()
    card(page, "red1").evaluate(
        "own => localStorage[`traitshot review ${location.pathname}`] = JSON.stringify([[own.photo.id, 'old']])"
    )
    page.reload()
    assert saved(page, tmp_path)[1] == {"red1": "old"}


def test_on_a_phone_the_enlarged_view_has_the_guess_and_every_control(phone):
    phone.locator(".card:has-text('sky blue')").first.click()
    phone.fill("#name", "a new class")
    assert phone.locator("#name").bounding_box()["width"] > 150
    phone.click("#enlarge")
    assert phone.inner_text("#large b") == "sky blue?"
    assert phone.evaluate(CUT_OFF) == []
    for control in ("#accept", "#next", "#previous", "#apply", "#close"):
        expect(phone.locator(control)).to_be_in_viewport(ratio=1)
        phone.click(control)
    assert phone.locator(".labelled b").all_inner_texts() == ["✓ sky blue", "✓ a new class"]
    assert phone.evaluate(CUT_OFF) == []


def test_the_table_names_the_pile_of_the_suggested_photos_alone(opened, pile, tmp_path):
    page = opened("-n", 1)
    page.keyboard.type("12")
    table = pd.read_csv(saved(page, tmp_path)[0]).fillna("").set_index("label")
    assert table["pile"].to_dict() == {RED: str(pile), f"'{GREEN}": ""}


def test_with_several_labels_a_guess_is_accepted_whole_and_each_gets_a_row(classifier, photos, cli, pile, page):
    labels = {"red": ["warm", "bright"], "green": ["cold", "bright"], "blue": ["cold"]}
    rows = [(file, label) for file in photos.glob("*/*") for label in labels[file.parent.name]]
    pd.DataFrame(rows, columns=["path", "label"]).to_csv("several.csv", index=False)
    classifier(multi_label=True).fit("several.csv").save("model")
    cli("review", "model", pile, "-o", "review.html")
    page.goto((pile.parent / "review.html").as_uri())
    assert card(page, "red0").locator("b").inner_text() == "bright, warm?"
    card(page, "red0").locator(".accept").click()
    page.click("#classes button:has-text('cold')")
    assert pd.read_csv(saved(page, pile.parent)[0])["label"].tolist() == ["bright", "cold", "warm"]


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
