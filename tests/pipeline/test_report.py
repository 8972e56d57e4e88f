import io
import shutil

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from rich.text import Text

from traitshot.report.tables import VIEWS


@pytest.fixture
def inspect(first_run, cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    return lambda *arguments: cli("inspect", *arguments, "--artifacts", first_run.folder / "artifacts").out


@pytest.mark.parametrize("table", ["traits", *sorted(VIEWS.keys() - {"unlabelled", "pool", "suspects"})])
def test_a_table_fits_a_terminal_and_is_safe_in_a_spreadsheet(inspect, table, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    lines = Text.from_ansi(inspect(table)).plain.splitlines()
    assert len(lines) > 2
    assert max(map(len, lines)) <= 80
    cells = pd.read_csv(io.StringIO(inspect(table, "--csv")), dtype=str).fillna("")
    assert not cells.map(lambda cell: cell.startswith("=")).any(axis=None)


def test_a_class_is_found_by_its_readable_name(inspect):
    table = pd.read_csv(io.StringIO(inspect("properties", "--class", "Sky Blue", "--csv")))
    assert set(table["label"]) == {"sky_blue"}
    assert table["role"].tolist() == ["selected"] * 3 + ["pruned", "confused with"]
    with pytest.raises(SystemExit, match="Try 'sky_blue'"):
        inspect("properties", "--class", "skyblu")


def test_errors_are_the_wrong_predictions(inspect):
    table = pd.read_csv(io.StringIO(inspect("errors", "--csv")))
    assert table[["label", "predicted"]].to_numpy().tolist() == [["'=1+1", "<script>alert(1)"]]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_the_report_works_offline_and_names_stay_text(first_run):
    report, faults, requests = first_run.folder / "artifacts/report.html", [], []
    assert first_run.llm.api_base not in report.read_text()
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())
        assert page.inner_text("h1").startswith("88.9% ± ")
        assert page.evaluate("[...document.querySelectorAll('.plot')].every(plot => plot.naturalWidth > 0)")
        assert "McNemar's exact test" in page.inner_text("#lead")
        page.fill("[data-table=classes]", "SKY_")
        assert page.locator("#classes .row:visible b").all_inner_texts() == ["sky blue"]
        page.fill("[data-table=classes]", "")
        assert "<script>alert(1)" in page.locator("#classes .row:visible b").all_inner_texts()
    assert faults == []
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
