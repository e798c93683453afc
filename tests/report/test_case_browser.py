"""Finding out why a candidate lost, in a real browser."""

import json
import shutil

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from helpers.browser import chromium, show
from helpers.golden_sets import GoldenSet
from helpers.projects import Project
from helpers.scenarios import World
from liftgate.report.differences import marked

pytestmark = pytest.mark.slow
world = World(GoldenSet)
LONG = "The order has shipped. " * 150
BROKEN, RUDE = set(range(3, 500, 7)), {10, 20}
MARKUP = "</p><script>alert(1)</script><img src=x onerror=alert(2)>"


@world.scenario
def large(s):
    """In each regression, only one of the candidate's three trials fails."""
    s.design(dimensions=["topic"], owner="support", tags=["refunds"])
    for case in range(500):
        topic = {"topic": MARKUP if case % 2 else "billing", "input": f"Question {case}"}
        for trial in range(3):
            s.grade(
                s.trial("v1", case, float(case % 50 > 0 or case in BROKEN), output=f"{LONG}Right.", **topic), "tone", 1
            )
            fails = case in BROKEN and trial == 1
            output = f"{LONG}Wrong {case}{MARKUP}" if fails else f"{LONG}Right."
            run = s.trial("v2", case, float(not fails), output=output, tools=["refund!"] * fails, **topic)
            s.grade(run, "tone", 0.8 if case in RUDE and trial == 2 else 1)


@world.scenario
def worded(s):
    s.design(guardrails={"error_rate": {"absolute": 0.1}})
    for case in range(300):
        s.trial("v1", case, None, output=f"One wording {case}")
        s.trial("v2", case, None, output="Another", tools=["refund"] * (case >= 287))


@world.scenario
def silent(s):
    keys = {"guardrails": {"error_rate": {"absolute": 0.1}}, "logged_as": "silent"}
    s.design(**keys)
    s.design(name="meant_silence", accept={"empty_answers": "It only files tickets."}, **keys)
    for case in range(100):
        s.trial("v1", case, 1, output="An answer")
        s.trial("v2", case, 1, output=("", " ", None, "An answer")[case % 4])


@world.scenario
def hidden(s):
    s.design(pass_score=0.7, contracts={"no_refund": {"forbids": ["refund"], "severity": "soft"}})
    for trial in range(3):
        s.trial("v1", "mean", 0.7)
        s.trial("v2", "mean", (1, 1, 0.6)[trial])
        s.trial("v1", "contract", 1, tools=["look_up"])
        s.trial("v2", "contract", 1, tools=["refund" if trial == 1 else "look_up"])


@world.scenario
def swapped(s):
    """Both arms refund ten times, but not for the same requests."""
    days = {"start": s.at(1).date(), "end": s.at(1).date()}
    s.design(kind="shadow", guardrails={"attempted_effect_rate": {"absolute": 0.1}}, **days)
    for case in range(200):
        for arm, first in (("v1", 0), ("v2", 7)):
            s.tool(s.trial(arm, case, None), 1, tool="refund", effect="write" if 0 <= case - first < 10 else "read")


@world.scenario
def unchecked(s):
    """It is the newest, because an old decision counts as finished."""
    s.design(contracts={"quick": {"max_latency_ms": 5}})
    for arm in ("v1", "v2"):
        s.trials(arm, [1] * 100, hours=24 * 1000)


@world.scenario
def tagged(s):
    """The grader that decides nothing has the larger losses."""
    s.design(dimensions=["tags"])
    for case, tags in enumerate(('["vip", "eu"]', '["vip"]', '["eu"]', "[]")):
        s.grade(s.trial("v1", case, 1, tags=tags), "tone", 1)
        s.grade(s.trial("v2", case, 0.5 if case == 3 else 1, tags=tags), "tone", int(case == 3))


@pytest.fixture(scope="module")
def browser():
    with chromium() as session:
        yield session


def listed(browser):
    cases = "[...document.querySelectorAll('.case:not([hidden])')]"
    return browser.execute_script(f"return {cases}.map(one => [one.dataset.kind, one.querySelector('b').textContent])")


@pytest.mark.parametrize("width", [360, 1200])
def test_every_regression_comes_first_and_its_failing_answer_can_be_read_to_the_end(published, browser, width):
    show(browser, published.root / "reports/large.html", width)
    count, cases = len(BROKEN | RUDE), listed(browser)
    assert (
        f"v2 has {count} regressions and 9 improvements in 500 cases" in browser.find_element(By.ID, "cases").text[:200]
    )
    assert {int(id_) for _, id_ in cases[:count]} == BROKEN | RUDE
    assert [kind for kind, _ in cases[: count + 10]] == ["regression"] * count + ["improvement"] * 9 + ["same"]
    browser.execute_script("document.querySelectorAll('[data-kind=regression]').forEach(one => one.open = true)")
    answers = "[...document.querySelectorAll('[data-kind=regression] .score:last-child .answer')]"
    read = browser.execute_script(f"return {answers}.map(one => one.scrollHeight <= one.clientHeight && one.innerText)")
    assert {f"{LONG}Wrong {case}{MARKUP}" for case in BROKEN} <= set(read)
    marks = [one.text for one in browser.find_element(By.CSS_SELECTOR, ".case").find_elements(By.TAG_NAME, "mark")]
    assert (marks[0], marks[-1]) == ("Right.", "refund (failed)")
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    assert (browser.get_log("browser"), browser.find_elements(By.TAG_NAME, "img")) == ([], [])


def test_filters_combine(published, browser):
    show(browser, published.root / "reports/large.html", 1200)

    def choose(menu, value):
        found = browser.find_element(By.XPATH, f"//label[starts-with(., '{menu}')]/select")
        Select(found).select_by_value(value and f"{menu}={value}")
        return {int(id_) for _, id_ in listed(browser)}

    assert choose("Grader", "tone") == RUDE
    choose("Grader", "")
    choose("Difference", "regression")
    assert choose("topic", "billing") == {case for case in BROKEN | RUDE if case % 2 == 0}


def test_a_deciding_graders_regression_is_first_and_a_list_filters_by_item(published, browser):
    show(browser, published.root / "reports/tagged.html", 1200)
    assert [id_ for _, id_ in listed(browser)] == ["3", "0", "1", "2"]
    assert "| --- |\n| 3 |" in published.command("report", "tagged", "--markdown").out
    Select(browser.find_element(By.XPATH, "//label[starts-with(., 'tags')]/select")).select_by_value("tags=vip")
    assert [id_ for _, id_ in listed(browser)] == ["0", "1"]


def test_what_was_done_comes_before_what_was_said(published, browser):
    show(browser, published.root / "reports/worded.html", 1200)
    assert listed(browser)[:14] == [*(["tools", str(case)] for case in range(287, 300)), ["wording", "0"]]


def test_empty_answers_that_no_score_reads_hold_the_ship(published):
    assert "v2 has no answer in 75 of 100 cases" in published.decision("silent").reason
    assert [published.decision(name).decision for name in ("silent", "meant_silence")] == ["inconclusive", "ship"]
    assert len(published.rows("case_comparisons", experiment="silent", kind="empty")) == 75


def test_a_lower_pass_share_and_a_broken_contract_show_their_failing_trial(published):
    rows = published.rows("case_comparisons", experiment="hidden", kind="regression")
    shown = {row.case_id: json.loads(row.treatment_trial) for row in rows}
    assert shown["mean"]["grades"][0]["score"] == 0.6
    assert shown["contract"]["tools"] == [["refund", True]]


def test_a_shadow_counts_the_requests_on_which_one_arm_acted_alone(published):
    said = "In 7 requests, only v2 called a tool that writes. In 7 requests, only v1"
    assert said in published.decision("swapped").reason


def test_a_contract_that_could_not_be_checked_needs_action(published):
    before, _, after = (published.root / "reports/index.html").read_text().partition("<h2>Finished")
    assert published.decision("unchecked").decision == "inconclusive"
    assert ("unchecked.html" in before, "unchecked.html" in after) == (True, False)


def test_evidence_has_its_warnings_and_a_broken_design_keeps_its_owner(published, tmp_path):
    copy = Project(tmp_path / "copy")
    shutil.copytree(published.root, copy.root)
    copy.write("variants/v2.yaml", {"prompt": "new"})
    (copy.root / "experiments/large.yaml").write_text("kind: ofline")
    assert copy.command("run").code == 2
    assert copy.rows("experiments", experiment="large")[0].owner == "support"
    assert "v2 has no answer in 75" in copy.rows("variant_evidence", experiment="meant_silence")[0].warnings


def test_the_index_can_be_narrowed_by_owner(published, browser):
    show(browser, published.root / "reports/index.html", 360)
    Select(browser.find_element(By.XPATH, "//label[starts-with(., 'Owner')]/select")).select_by_value("Owner=support")
    assert [one.text for one in browser.find_elements(By.CSS_SELECTOR, ".entry:not([hidden]) a")] == ["large"]


@pytest.mark.parametrize(
    ("one", "other", "marks"),
    [
        ("You get 5 euros back.", "You get 50 euros back.", [["5 "], ["50 "]]),
        ("a b c d e", "a c d e f", [["b ", "e"], ["e f"]]),
        ("Yes.", "Nothing alike", [[], []]),
        ("", "Text", [[], []]),
        (f"A. {'on and ' * 400}off", f"B. {'on and ' * 400}up", [["A", "off"], ["B", "up"]]),
        (f"A. {LONG}Rest.", f"B. {LONG}Take ten.", [["A", "Rest"], ["B", "Take ten"]]),
        (" lead\n", " lead\n", [[], []]),
    ],
)
def test_marks_cover_the_differences_and_lose_no_text(one, other, marks):
    pieces = marked(one, other)
    assert ["".join(text for text, _ in own) for own in pieces] == [one, other]
    assert [[text for text, differs in own if differs and text] for own in pieces] == marks
