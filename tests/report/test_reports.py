"""The pages, in a real browser."""

import re

import pytest
from selenium.webdriver.common.by import By

from helpers.browser import chromium, show
from helpers.scenarios import ARMS, COST, World

MARKUP = "<img src=x onerror=alert(1)>`</p><script>alert(2)</script>`"
world = World()


@world.scenario
def shipped(s):
    s.design(days=3, hypothesis=MARKUP, dimensions=["platform"], others={MARKUP: COST})
    for day in range(3):
        s.clear_win(day=day, platform=MARKUP, call={"model_version": MARKUP})


@world.scenario
def rejected(s):
    s.design(arms=dict.fromkeys(reversed(ARMS), 1))
    s.clear_win()


@world.scenario
def index(s):
    s.design(days=14, stopped=s.day(1))
    s.clear_win()


@world.scenario
def invalid(s):
    s.design(arms={"control": 2, "treatment": 1})
    s.clear_win()


@pytest.fixture(scope="module")
def browser():
    with chromium() as session:
        yield session


def texts(browser, selector):
    return [element.text for element in browser.find_elements(By.CSS_SELECTOR, selector)]


@pytest.mark.parametrize("width", [360, 1200])
@pytest.mark.parametrize("name", world.scenarios)
def test_the_index_leads_to_a_page_that_fits_loads_nothing_and_starts_with_the_decision(
    published, browser, name, width
):
    show(browser, published.root / "reports/index.html", width)
    browser.find_element(By.LINK_TEXT, name).click()
    row = published.decision(name)
    assert texts(browser, "h2")[0].lower().startswith(row.decision)
    assert " ".join(texts(browser, ".card .reason dd, .card .caveats")) == row.reason.replace("`", "")
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert browser.get_log("browser") == []


def test_sections_come_in_order_and_users_text_stays_text(published, browser):
    show(browser, published.root / "reports/shipped.html", 1200)
    assert texts(browser, "h2")[1:] == [
        "Health",
        "Metrics",
        "Effect over time",
        "Segments",
        "Behaviour",
        "What became of every row",
        "Model versions",
        "Design",
        "How to read this page",
    ]
    assert texts(browser, "img, script") == []
    assert texts(browser, "main")[0].count(MARKUP) >= 5
    assert "60.0% → 80.0%" in texts(browser, ".line.better")[0]
    assert len(browser.print_page()) > 10_000


def test_an_invalid_test_shows_its_diagnosis_and_no_effects(published, browser):
    show(browser, published.root / "reports/invalid.html", 1200)
    assert texts(browser, "#diagnosis figure")
    assert texts(browser, ".effects") == []
    assert "80.0%" not in browser.page_source


def test_markdown_for_a_pull_request(published):
    text = published.command("report", "shipped", "--markdown").out
    assert text.startswith("## shipped, treatment: ship\n")
    assert "| m | primary | 60.0% | 80.0% | +20.0 points |" in text
    assert text.count("<img") == text.count("\\<img") > 0
    assert published.command("report", "shiped").code == 2


def test_pages_follow_the_designs(published):
    mine = published.write("reports/notes.html", "mine")
    published.write("experiments/shipped.yaml", shipped.designs["shipped"] | {"alpha": 0.1, "amended": "A slip."})
    published.write("experiments/rejected.yaml", "kind: [")
    (published.root / "experiments/invalid.yaml").unlink()
    assert published.command("run").code == 2
    pages = {path.stem: path.read_text("utf-8") for path in mine.parent.glob("*.html")}
    assert pages.keys() == {"index", "index_", "notes", "rejected", "shipped"}
    assert re.search("alpha: from 0.05 to 0.1</td><td[^>]*>A slip.", pages["shipped"])
    assert "The design cannot be read" in pages["rejected"]
