"""A model's finds, as boxes on the pages."""

import base64
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.pages.servers import running
from tests.signs import write_signs
from traitshot.serving.server import LOOPBACK, Address
from traitshot.teaching.api import api_of
from traitshot.teaching.session import teaching

CORNERS = ["x0", "y0", "x1", "y1"]
NEAR = 14  # pixels: one patch
IN_PIXELS = """own => {
    const [box, photo] = [own, own.parentNode].map((node) => node.getBoundingClientRect());
    const zoom = 280 / photo.width;
    return [box.left - photo.x, box.top - photo.y, box.right - photo.x, box.bottom - photo.y].map((at) => at * zoom);
}"""


@pytest.fixture(scope="module")
def boxes(tmp_path_factory):
    return write_signs(tmp_path_factory.mktemp("signs"), [(), ("ring",)], 4)


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    """`000.png` is plain, and `001.png` has a ring."""
    return write_signs(tmp_path_factory.mktemp("new-signs"), [(), ("ring",)], 1, seed=1)


def assert_boxed(page, new):
    card = page.locator(f'.card[title="{new.parent / "001.png"}"]')
    card.click()
    expect(card.locator(".find")).to_have_count(1, timeout=120_000)
    page.keyboard.press("Space")
    page.wait_for_function("() => document.querySelector('#large img').naturalWidth === 280")
    assert page.inner_text("#large .find") == page.inner_text("#large b") == "ring?"
    drawn = page.locator("#large .find").evaluate(IN_PIXELS)
    assert drawn == pytest.approx(pd.read_csv(new).loc[1, CORNERS].tolist(), abs=NEAR)
    assert page.locator(f'.card[title="{new.parent / "000.png"}"] .find').count() == 0


def test_the_review_page_and_the_report_show_them(classifier, boxes, new, cli, page, tmp_path):
    classifier(settings={"patches.zoom": 1}).fit(boxes).save(model := tmp_path / "model")
    cli("review", model, new, "-o", tmp_path / "review.html")
    page.goto((tmp_path / "review.html").as_uri())
    assert_boxed(page, new)

    cli("evaluate", model, new, "-o", tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    assert "4 marks on 4 photos" in page.inner_text("h1 + p")
    shown = Image.open(io.BytesIO(base64.b64decode(page.get_attribute("#finds img", "src").partition(",")[2])))
    changed = np.abs(np.asarray(shown, int) - np.asarray(Image.open(new.parent / "001.png"), int)).max(2) > 40
    x0, y0, x1, y1 = pd.read_csv(new).loc[1, CORNERS].astype(int)
    assert changed[max(0, y0 - NEAR) : y1 + NEAR, max(0, x0 - NEAR) : x1 + NEAR].sum() > 100


def test_teach_learns_from_marks_and_shows_them(tiny, boxes, new, browser, tmp_path):
    table = pd.read_csv(boxes)
    table.assign(path=[boxes.parent / name for name in table["path"]]).to_csv(tmp_path / "labels.csv", index=False)
    Path(tmp_path, "traitshot.yaml").write_text("patches: {zoom: 1}")
    address, given = Address.open(LOOPBACK, 0), {"backbone": tiny, "extra_encoders": []}
    with teaching([new], tmp_path, given) as learner, running(address, api_of(learner)), browser.new_page() as page:
        learner.current_model()
        page.goto(address.url())
        expect(page.locator("#estimate")).not_to_be_empty()
        assert_boxed(page, new)

        page.click("nav :text('Traits')")
        page.wait_for_timeout(500)
        learner.finder.in_view = []  # as for the photos far down a large pile
        page.locator("input.title").nth(1).fill("halo")
        page.keyboard.press("Enter")
        page.wait_for_function("() => document.querySelector('#classes').textContent.includes('halo')")
        for _ in range(1200):
            guesses = {answer["place"]: answer["guess"] for answer in learner.finder.answers[:]}
            if len(guesses) == 10 and ["ring"] not in guesses.values():
                break
            page.wait_for_timeout(100)
        assert sorted(guesses.values()) == [["halo"]] * 5 + [["plain"]] * 5
