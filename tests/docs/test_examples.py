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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
