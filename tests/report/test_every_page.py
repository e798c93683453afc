"""Each kind of page, from the demo, on a phone, on a desk, in the dark and on paper.

Set LIFTGATE_TEST_SHOTS to a folder to keep their screenshots and PDFs.
"""

import base64
import os
import re
from pathlib import Path

import pytest
from selenium.webdriver.common.by import By

from helpers.browser import chromium, reviewing, show
from helpers.projects import Project, liftgate

pytestmark = pytest.mark.end_to_end

HEADLINES = {
    "triage_v2": "ship",
    "long_reasoning": "reject",
    "aa_check": "inconclusive",
    "streaming": "invalid",
    "held": "held",
    "short_answers": "ship",
    "grounded_replies": "ship",
    "cheaper_model": "reject",
    "golden_refunds": "ship",
    "shadow_short_prompt": "ship",
}
PAGES = [*HEADLINES, "index", "review", "sample"]
NARROWEST_SENTENCE = """
return Math.min(1000, ...[...document.querySelectorAll("td, dd, p")]
    .filter(one => one.innerText.length > 40 && one.checkVisibility()).map(one => one.offsetWidth || 1000))
"""
LIGHTNESS = "return ['backgroundColor', 'color'].map(key => +getComputedStyle(document.body)[key].match(/\\d+/)[0])"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("demo"))
    assert liftgate("demo", "--project", project.root).code == 0
    design = (project.root / "experiments/triage_v2.yaml").read_text()
    project.write("experiments/held.yaml", design.replace("0.10", "0.5") + "logged_as: triage_v2\n")
    return project.run()


@pytest.fixture(scope="module")
def pages(demo):
    with reviewing(demo, "grounded_replies") as url:
        files = {name: demo.root / f"reports/{name}.html" for name in (*HEADLINES, "index")}
        yield files | {"review": url, "sample": f"{url.rstrip('/')}/tests/grounded_replies/sample"}


@pytest.fixture(scope="module")
def browser():
    with chromium() as session:
        yield session


def keep(name, encoded):
    if folder := os.environ.get("LIFTGATE_TEST_SHOTS"):
        Path(folder, name).write_bytes(base64.b64decode(encoded))


def texts(browser, selector):
    return [element.text for element in browser.find_elements(By.CSS_SELECTOR, selector)]


@pytest.mark.parametrize(("width", "scheme"), [(360, "dark"), (1200, "light")])
@pytest.mark.parametrize("name", PAGES)
def test_a_page_fits_and_follows_the_theme(pages, browser, name, width, scheme):
    show(browser, pages[name], width, scheme)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    assert browser.execute_script(NARROWEST_SENTENCE) > 120
    paper, ink = browser.execute_script(LIGHTNESS)
    assert (paper - ink) * (1 if scheme == "light" else -1) > 150
    assert "`" not in texts(browser, "main")[0]
    assert browser.get_log("browser") == []
    clip = {"x": 0, "y": 0, "width": width, "height": 2400, "scale": 1}
    shot = browser.execute_cdp_cmd("Page.captureScreenshot", {"clip": clip, "captureBeyondViewport": True})
    keep(f"{name}_{width}.png", shot["data"])


@pytest.mark.parametrize("name", PAGES)
def test_a_page_prints_on_a_few_sheets(pages, browser, name):
    show(browser, pages[name], 1200, "dark")
    printed = browser.print_page()
    keep(f"{name}.pdf", printed)
    assert 1 <= len(re.findall(rb"/Type /Page\b", base64.b64decode(printed))) <= 12


@pytest.mark.parametrize("name", HEADLINES)
def test_a_page_leads_with_what_decided_and_ends_its_card_with_the_next_step(pages, browser, name):
    show(browser, pages[name], 1200)
    assert texts(browser, ".card h2 b")[0].lower() == HEADLINES[name]
    parts = texts(browser, ".card dt")
    assert (parts[0], parts[-1]) == ("What decided", "Next step")


def test_a_held_gain_is_not_called_likely_and_a_rejection_is_about_its_cost(pages, browser):
    show(browser, pages["held"], 1200)
    assert "very likely" not in texts(browser, ".card")[0]
    show(browser, pages["long_reasoning"], 1200)
    assert texts(browser, ".card dd")[0].startswith("cost_per_session")
    assert any("cost_per_session" in title for title in texts(browser, "figcaption"))


def test_every_regression_is_open_on_paper(pages, browser):
    show(browser, pages["golden_refunds"], 1200)
    browser.execute_script("dispatchEvent(new Event('beforeprint'))")
    cases = browser.find_elements(By.CSS_SELECTOR, ".case:not(.minor)")
    assert len(cases) > 3
    assert all(case.get_attribute("open") for case in cases)
