"""`liftgate review` as a process of its own, in Chromium."""

import json

import httpx
import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from helpers.browser import chromium, reviewing
from helpers.planted import HOSTILE, plant
from helpers.projects import Project
from helpers.scenarios import ARMS, Scenario
from liftgate.logs.writer import read_rows

pytestmark = pytest.mark.slow

JUDGED = 30


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    s = Scenario("t")
    plant(s, 600, trusted_grader="review")
    s.designs["t"]["metrics"]["quality"] = {"grader": "judge", "better": "higher"}
    s.designs["golden"] = {"kind": "offline", "arms": ["v1"], "min_pass_rate": 0.5, "cases": "golden.jsonl"}
    for row in s.logs["transcripts"]:
        row["input"] += " Write to jane@example.com."
    s.logs["scores"] = [row | {"grader": "judge", "score": 0.25} for row in s.logs["transcripts"][:JUDGED]]
    project = s.write(Project(tmp_path_factory.mktemp("review")))
    project.write("golden.jsonl", '{"id": "first", "input_text": "Hello"}\n')
    return project.run()


@pytest.fixture(scope="module")
def url(project):
    with reviewing(project, "t") as own:
        yield own


@pytest.fixture(scope="module")
def browser():
    with chromium() as session:
        yield session


def labels(project, label_for):
    return [row for row in read_rows(project.folder.own_rows("scores")) if row["label_for"].startswith(label_for)]


def until(browser, is_done):
    WebDriverWait(browser, 60, 0.05).until(lambda _: is_done())


def test_a_driver_leads_to_whole_conversations_and_to_a_golden_case(project, url, browser):
    browser.get(url)
    browser.find_element(By.PARTIAL_LINK_TEXT, "errorCode is currency").click()
    until(browser, lambda: "currency" in browser.current_url)
    items = browser.find_elements(By.CSS_SELECTOR, ".item")
    assert items
    assert all("errorCode: currency" in item.text and "treatment" in item.text for item in items)
    assert HOSTILE.partition(" \x1b")[0] in items[0].text
    assert browser.title == "t · Liftgate"

    turn = next(own for own in items[0].find_elements(By.CSS_SELECTOR, ".turn") if "errorCode: currency" in own.text)
    turn.find_element(By.TAG_NAME, "button").click()
    until(browser, lambda: "Added" in items[0].find_element(By.TAG_NAME, "output").text)
    _, line = (project.root / "golden.jsonl").read_text().splitlines()
    observed = json.loads(line)["observed"]
    assert observed["output"] == "Sorry, that currency is not supported."
    assert [(call["tool"], call["status"], list(call["arguments"])) for call in observed["tool_calls"]] == [
        ("issue_refund", "error", ["orderNo"])
    ]
    assert "jane@example.com" not in line
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


def test_only_the_blind_samples_labels_correct_the_judge(project, url, browser):
    browser.get(f"{url}tests/t/sample")
    assert not any(word in browser.page_source for word in (*ARMS, "t-turn-", "0.25"))
    items = browser.find_elements(By.CSS_SELECTOR, ".item")
    for key, shown in (("1", 1), ("j0", 2), ("k", 1), ("5", 2)):
        ActionChains(browser).send_keys(key).perform()
        until(browser, items[shown].is_displayed)
    assert sorted(row["score"] for row in labels(project, "judge")) == [0, 0.5, 1]

    browser.get(f"{url}tests/t?where=grader%3D%27judge%27")
    for count in (1, 2, 3):
        ActionChains(browser).send_keys("0").perform()
        until(
            browser,
            lambda count=count: (
                browser.switch_to.active_element == browser.find_elements(By.CSS_SELECTOR, ".item")[count]
            ),
        )
    assert len(labels(project, "hand-picked")) == 3
    assert sum(row.labelled_turns for row in project.run().rows("judge_results")) == 2


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "attacker.example"},
        {"Origin": "http://attacker.example"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_another_site_is_refused(project, url, headers):
    before = labels(project, "")
    with httpx.Client(base_url=url, headers={"Origin": url.rstrip("/")} | headers, trust_env=False) as client:
        assert client.get("/").status_code == 403
        assert client.post("/tests/t/labels", json={"item": "t-turn-0", "score": 1}).status_code == 403
    assert labels(project, "") == before


def test_forgotten_users_and_expired_text_are_gone_at_once(project, url):
    def page(user):
        response = httpx.get(f"{url}tests/t", params={"where": f"user_id = 't-{user}'"}, trust_env=False, timeout=120)
        assert response.headers["cache-control"] == "no-store"
        return response.text

    assert "for u77." in page("u77")
    assert project.command("forget", "t-u77", "--yes").code == 0
    assert "No session meets that" in page("u77")
    assert "orderNo" in page("u78")
    project.write("liftgate.yaml", project.folder.settings.read_text() + "raw_text_days: 30\n")
    assert "No text is stored" in (text := page("u78"))
    assert "for u78." not in text
    assert "orderNo" not in text
