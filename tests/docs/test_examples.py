"""Every `console` and `python` block of the docs runs, in order, in one folder for each page."""

import re

import pytest

from skyjoin.cli.main import run
from tests.support.examples import BLOCK, assert_run_as_shown
from tests.support.real_data import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
SKY_RECIPES = REPOSITORY / "docs" / "recipes-sky.md"
PAGES_WITH_NO_SERVER = [page for page in PAGES if BLOCK.search(page.read_text()) and page != SKY_RECIPES]


@pytest.mark.parametrize("page", PAGES_WITH_NO_SERVER, ids=lambda page: page.name)
@pytest.mark.slow
def test_examples_run_as_shown(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_run_as_shown(page)


@pytest.mark.slow
def test_sky_recipes_run_as_shown_with_the_survey_on_a_web_server(web, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    survey = REPOSITORY / "sampledata" / "infrared.csv"
    assert run(["import", "infrared", str(survey), "--db", "hats", "--tile-rows", "200"]) == 0
    monkeypatch.setenv("SURVEY", web.put("hats/infrared", "hats/infrared"))

    assert_run_as_shown(SKY_RECIPES)

    fetched = {request.path for request in web.requests() if "Npix=" in request.path}
    served = list(web.root.glob("hats/infrared/catalog/dataset/**/Npix=*"))
    assert f"{len(fetched)} of {len(served)} leaves read" in SKY_RECIPES.read_text()


def without_code_blocks(page):
    return re.sub(r"^ *```.*?^ *```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors_of(page):
    """The anchors that GitHub makes of a page's headings."""
    headings = re.findall(r"^#+ (.*)", without_code_blocks(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not target.exists():
        return False
    return not anchor or anchor in anchors_of(target)


@pytest.mark.parametrize("page", [*PAGES, REPOSITORY / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_a_file_and_heading_that_exist(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", without_code_blocks(page))
    assert [link for link in links if not leads_somewhere(page, link)] == []
