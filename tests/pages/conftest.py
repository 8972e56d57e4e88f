import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.samples import write_photos

FOLDERS = {"red": "<script>alert(1)", "green": '=1+1, "so"', "blue": "sky_blue"}

CUT_OFF = """[...document.querySelectorAll("html, body *")]
    .filter((box) => box.checkVisibility() && box.clientWidth)
    .filter((box) => !box.matches("input, textarea, #classes.line, #scrolled, .live .card b, .live .card span"))
    .filter((box) => box.scrollWidth > box.clientWidth + 1 || box.getBoundingClientRect().right > innerWidth + 1
        || (getComputedStyle(box).overflowY !== "visible" && box.scrollHeight > box.clientHeight + 1))
    .map((box) => box.outerHTML.slice(0, 80))"""
"""The boxes that are smaller than their content, or reach past the screen's edge."""


@pytest.fixture(scope="session")
def awkward_model(classifier, tmp_path_factory):
    """A model whose labels a page, a spreadsheet or a CSV writer could take for something else."""
    root = tmp_path_factory.mktemp("awkward")
    classifier().fit(write_photos(root / "photos", dict.fromkeys(FOLDERS, 4), 20, FOLDERS)).save(root / "model")
    return root / "model"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A tab with no network. The test fails if the page logs an error, opens an alert or asks for a web address."""
    context, faults = browser.new_context(offline=True), []
    tab = context.new_page()
    tab.set_default_timeout(20_000)
    tab.on("console", lambda message: faults.append(message.text))
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("dialog", lambda dialog: dialog.type == "confirm" or (faults.append(dialog.message), dialog.dismiss()))
    tab.on("request", lambda request: request.url.startswith(("data:", "file:")) or faults.append(request.url))
    yield tab
    context.close()
    assert faults == []
