"""The pages, opened from files in Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from selectbench.report.index import write_index

pytestmark = pytest.mark.slow

DISABLED_FEATURES = ("gpu", "quic", "background-networking", "component-update", "sync")
CLAIMS = """paper\tclaim\tpublished\tmeasured\tlower\tupper\tverdict\tdata
GRASP\tSelects fewer variables than the lasso\t0.783\t0.81234\t0.7\t0.9\treproduced\tNHANES
"""
COUNT_BROKEN_ANCHORS = "links => links.filter(link => !document.querySelector(link.hash)).length"


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium")
    if not executable and not os.environ.get("CI"):
        pytest.skip("needs chromium on PATH")
    assert executable, "CI must install chromium"
    with sync_playwright() as playwright:
        flags = [f"--disable-{feature}" for feature in DISABLED_FEATURES]
        yield playwright.chromium.launch(executable_path=executable, args=flags)


@pytest.fixture
def index_path(wide_study, make_study, tmp_path):
    studies = {"wide": wide_study, "no variables": make_study("no variables").clear_selection()}
    for name, study in studies.items():
        study.write_figure().build_report(name).save(study.directory)
    shutil.copytree(wide_study.directory / "figures", tmp_path / "overview")
    (tmp_path / "claims.tsv").write_text(CLAIMS)
    directories = {name: study.directory for name, study in studies.items()}
    write_index(directories, tmp_path, tmp_path / "claims.tsv")
    return tmp_path / "index.html"


@pytest.mark.parametrize("width", [1280, 360])
def test_pages_load_without_errors_requests_or_overflow(browser, index_path, width):
    page = browser.new_page(viewport={"width": width, "height": 800})
    errors, requested_urls, titles = [], [], []
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", errors.append)
    page.on("request", lambda request: requested_urls.append(request.url))
    page.goto(index_path.as_uri())
    links = page.eval_on_selector_all(".studies a", "links => links.map(link => link.href)")
    for url in (index_path.as_uri(), *links):
        page.goto(url)
        titles.append(page.title())
        page.eval_on_selector_all("details", "all => all.forEach(each => each.open = true)")
        assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [1600]
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.eval_on_selector_all("nav a", COUNT_BROKEN_ANCHORS) == 0
    assert titles == ["Results of 2 studies", "wide", "no variables"]
    assert set(requested_urls) == {index_path.as_uri(), *links}
    assert not errors
