"""Every recipe in docs/recipes.md, on logs whose answer is known."""

import json
import re
import shlex
from pathlib import Path

import pytest
import yaml

from helpers.projects import Project
from helpers.scenarios import ARMS, Scenario, World

pytestmark = pytest.mark.slow
PAGE = (Path(__file__).parents[2] / "docs/recipes.md").read_text()
RECIPES = {
    re.sub(r"\W+", "_", section.partition("\n")[0].lower()): re.findall(r"```yaml\n(.*?)```", section, re.S)
    for section in PAGE.split("\n## ")[1:]
}
world = World()
EXPECTED = {}


def follow(s):
    s.design(primary=None, metrics=None)
    s.designs[s.name] |= yaml.safe_load(RECIPES[s.name][-1])


def recipe(decision, metric, control, treatment):
    def add(log_user):
        s = world.new(log_user.__name__)
        follow(s)
        for is_treated, arm in enumerate(ARMS):
            for number in range(400):
                log_user(s, f"{arm}-{number}", arm, is_treated, number)
        EXPECTED[s.name] = decision, metric, [control, treatment]

    return add


@recipe("reject", "refund_errors", 0.02, 0.2)
def one_tool_s_errors(s, user, arm, is_treated, number):
    turn = s.turn(user, arm)
    s.tool(turn, 1, tool="issue_refund", status="error" if number % 50 < (10 if is_treated else 1) else "ok")
    s.tool(turn, 1, tool="search", status="error" if number % 50 < (1 if is_treated else 10) else "ok")


@recipe("ship", "csat", 3, 4)
def csat(s, user, arm, is_treated, number):
    s.turn(user, arm)
    s.outcome(user, "csat", value=None if number % 4 == 3 else 2.0 + is_treated + number % 4)


@recipe("reject", "p90_first_token", 459, 659)
def time_to_first_token(s, user, arm, is_treated, number):
    s.turn(user, arm, call={"ttft_ms": 100 + 200 * is_treated + number})


@recipe("ship", "day_7_retention", 0.2, 0.4)
def day_7_retention(s, user, arm, is_treated, number):
    for hours in (1, 30, 7 * 24 + 2 if number % 5 <= is_treated else 8 * 24 + 1):
        s.turn(user, arm, hours, session=str(hours))


@recipe("ship", "turns_to_resolution", 3.5, 2.5)
def turns_to_resolution(s, user, arm, is_treated, number):
    is_resolved = number % 4 < 2
    for turn in range(3 - is_treated + number % 2 if is_resolved else 6):
        s.turn(user, arm, 1 + turn / 100)
    s.outcome(user, "resolved" if is_resolved else "handoff")


@recipe("ship", "revenue", (10 + 10.8) / 4, (10 + 10.8 + 13.4) / 4)
def revenue_in_several_currencies(s, user, arm, is_treated, number):
    s.turn(user, arm)
    if number % 4 < 2 + is_treated:
        value, currency = [(10.0, "usd"), (10.0, "EUR"), (2000.0, "JPY")][number % 4]
        s.outcome(user, "purchase", value=value, currency=currency)


@recipe("inconclusive", "handoff_rate", 0.4, 0.4)
def leaving_out_bots(s, user, arm, is_treated, number):
    s.turn(user, arm)
    s.logs["attributes"].append({"user_id": s.id(user), "is_bot": number >= 300 or None})
    if (number % 5 < 2) if number < 300 else not is_treated:
        s.outcome(user, "handoff")


@recipe("inconclusive", "handoff_rate", 0.5, 0.3)
def randomising_by_account(s, user, arm, is_treated, number):
    s.turn(user, arm, account_id=f"{arm}-{number // 40}")
    if number // 40 < (3 if is_treated else 5):
        s.outcome(user, "handoff")


@recipe("ship", "handoffs_per_user", 0.75, 0.25)
def a_holdout(s, user, _, is_treated, number):
    if number < (380 if is_treated else 20):
        s.turn(user, ("held_out", "everyone_else")[is_treated])
        if number % 4 < (1 if is_treated else 3):
            s.outcome(user, "handoff")


@recipe("reject", "abstention", 0.1, 0.3)
def citation_support_and_abstention(s, user, arm, is_treated, number):
    turn, has_abstained = s.turn(user, arm), number % 10 < (3 if is_treated else 1)
    for grader, score in (("supported", has_abstained or number % 2), ("abstained", has_abstained)):
        s.logs["scores"].append({"invocation_id": turn, "ts": s.at(100), "grader": grader, "score": float(score)})


@world.scenario
def triage(s):
    s.design()
    for is_treated, arm in enumerate(ARMS):
        for number in range(200):
            s.turn(user := f"{arm}-{number}", arm, intent="browse")
            s.turn(user, arm, 3, "second", intent="buy")
            for event in ("cart", "purchase")[: 1 + (number % 4 <= is_treated)]:
                s.outcome(user, event, 4, "second")
            if number % 2 <= is_treated:
                s.outcome(user, "handoff")


def test_the_questions(published):
    funnel, by_intent = (
        json.loads(published.command(*shlex.split(block.replace("\\\n", ""))[1:], "--json").out)
        for block in re.findall(r"```sh\n(.*?)```", PAGE, re.S)
    )
    values = [(row["control_value"], row["treatment_value"]) for row in (*funnel, *by_intent)]
    assert values == [(0.5, 0.5), (0.25, 0.5), (0.125, 0.25), (0.75, 0.5), (0.5, 0), (1, 1)]
    assert [row["segment"] for row in by_intent] == [None, "browse", "buy"]


@pytest.mark.parametrize("name", sorted(RECIPES.keys() - {"one_csv_file", "questions"}))
def test_a_recipe_gives_the_known_values_and_decision(published, name):
    decision, metric, values = EXPECTED[name]
    result = published.metric(name, metric)
    assert [result.control_value, result.treatment_value] == pytest.approx(values)
    assert published.decision(name).decision == decision, published.decision(name).reason


def test_one_csv_file(tmp_path):
    s = Scenario("one_csv_file")
    follow(s)
    project = s.write(Project(tmp_path))
    project.write("liftgate.yaml", RECIPES[s.name][0])
    rows = (
        f"v{n},2026-03-02 09:00:00,{('old', 'new')[n % 2]}_page,{int(n // 2 % 10 <= 2 * (n % 2))}" for n in range(800)
    )
    project.write("visits.csv", "\n".join([re.search(r"```csv\n(.*)", PAGE)[1], *rows]))
    result = project.run().metric(s.name, "conversion")
    assert [result.control_value, result.treatment_value] == pytest.approx([0.1, 0.3])
    assert project.decision(s.name).decision == "ship"
