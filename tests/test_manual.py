"""The manual's generated reference, and its links."""

import json
import re

import pytest

from benchmarks import publish
from docs import reference
from tests.imports import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_the_reference_is_in_step_with_the_code():
    page = reference.PAGE.read_text("utf-8")
    assert "--miss-at-most" in page
    assert page == reference.updated(page), "Run python docs/reference.py"


@pytest.mark.parametrize("page", publish.PAGES, ids=lambda page: page.name)
def test_the_published_tables_are_those_of_the_data_file(page):
    text = page.read_text("utf-8")
    assert len(publish.BLOCK.findall(text)) == text.count("<!-- figures") > 0
    assert text == publish.with_figures(text, json.loads(publish.FIGURES.read_bytes())), "Run benchmarks.publish"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
    assert [link for link in links if not resolves(link, page)] == []


def test_the_pages_that_the_source_names_exist():
    files = [*ROOT.glob("*.yaml"), *ROOT.glob("pipeline/**/*.py"), *ROOT.glob("stages/**/*.py")]
    named = {page for file in files for page in re.findall(r"docs/[\w-]+\.md", file.read_text("utf-8"))}
    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []
