"""`explain`, `explore` and `conversations` on a planted cause, against a count in plain Python."""

import json
import math
import random
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from statistics import fmean

import pytest

import liftgate
from helpers.planted import HOSTILE, TOOL_ERRORS, by_arm, calls, errors, plant
from helpers.scenarios import ARMS, P95, World, ratio

pytestmark = pytest.mark.slow

world = World()
SESSIONS = plant(world.new("t"))
plant(world.new("same"), 600, has_cause=False)


@world.scenario
def capped(s):
    """Only purchases in one shop grow, and one user's would outweigh them all."""
    s.design(ratio({"sum": "purchase"}) | {"cap": {"value": 30}}, cuped={"days": 3})
    for number in range(400):
        arm, user = ARMS[number % 2], f"u{number}"
        s.turn(user, None, -30)
        s.outcome(user, "purchase", -29, value=number % 7 + 1)
        s.turn(user, arm, session="now", email=f"{user}@example.com")
        for shop in ("north", "south"):
            value = 9000 if number == 1 else number % 7 + 1 + 5 * (arm == "treatment" and shop == "north")
            s.outcome(user, "purchase", session="now", value=value, shop=shop)


@world.scenario
def busier(s):
    """The treatment calls `search` in place of `lookup`, which fails as often. Only `refund` fails more."""
    failed = {"from": "tool_calls", "where": "status <> 'ok'"}
    s.design(TOOL_ERRORS, others={"spelled_out": ratio(failed, "tool_calls", "lower")})
    for is_treated, arm in enumerate(ARMS):
        for number in range(1000):
            turn = s.turn(f"{arm}-{number}", arm)
            for at, tool in enumerate(("search", ("lookup", "search")[is_treated], "lookup", "refund")):
                fails = (number + at) % 10 < 2 + 2 * (is_treated and tool == "refund")
                s.tool(turn, 1, call_id=str(at), tool=tool, status="error" if fails else "ok")


@world.scenario
def masked(s):
    """Most users gain and are served faster. The newest fifth lose, and most of them wait far longer."""
    s.design(others={"p95": P95})
    draw = random.Random(3)
    for number in range(3000):
        is_treated, tenure = number % 2, draw.randrange(1000)
        wait = draw.randint(1500, 2500) - is_treated * (1000 - 3000 * (tenure < 200 and draw.random() < 0.8))
        s.turn(f"u{number}", ARMS[is_treated], latency_ms=wait, tenure=tenure)
        if draw.random() < ((0.6 if tenure < 200 else 0.1) if is_treated else 0.35):
            s.outcome(f"u{number}", "handoff")


@world.scenario
def uneven(s):
    s.design()
    for number in range(400):
        s.turn(f"u{number}", ARMS[number % 4 == 0])


def ask(project, *arguments):
    outcome = project.command(*arguments, "--json")
    assert outcome.code == 0, outcome.err
    return json.loads(outcome.out)


def clear(rows):
    return [(row["kind"], row["dimension"], row["value"]) for row in rows if row["is_clear"]]


def test_a_run_names_the_planted_cause(published):
    reason = published.decision("t").reason
    assert re.search(
        r"The change in tool_errors is concentrated where errorCode is currency \(\+6\.\d+ points\)", reason
    )
    assert "among users whose country is de" in reason
    assert "where tool is issue_refund" in reason
    assert {row.metric for row in published.rows("drivers", experiment="t")} == {"m", "tool_errors"}
    page = (published.folder.reports / "t.html").read_text()
    assert page.index("tool_errors, by errorCode") < page.index("Also searched")


def test_only_what_was_planted_is_clear(published):
    assert set(clear(ask(published, "explain", "t", "tool_errors"))) == {
        ("part", "errorCode", "currency"),
        ("part", "tool", "issue_refund"),
        ("part", "sessions.intent", "refund"),
        ("segment", "country", "de"),
    }
    assert clear(ask(published, "explain", "t", "cost")) == [("part", "token_kind", "uncached input")]
    assert clear(ask(published, "explain", "t", "p95"))[0] == ("part", "step_of_wait", "tool search")
    assert set(clear(ask(published, "explain", "t", "m"))) == {
        ("part", "sessions.failed_tool", "issue_refund"),
        ("part", "sessions.intent", "refund"),
        ("segment", "country", "de"),
    }


def test_users_who_lose_are_named_though_the_others_gain(published):
    reason = published.decision("masked").reason
    assert re.search(r"m clearly moved the other way among users whose tenure is below (19|2[01])0 \(-", reason)


def test_a_worse_tail_is_explained_though_the_mean_is_better(published):
    main = ask(published, "explain", "masked", "p95")[0]
    assert main["is_clear"]
    assert main["contribution"] > 1000
    assert re.fullmatch(r"\w+.tenure < (19|2[01])0", main["condition"])
    found = ask(published, "conversations", "masked", "--where", main["condition"], "--limit", "50")
    assert max(int(one["turns"][0]["tenure"]) for one in found) < 210
    assert len(ask(published, "explore", "masked", "--metric", "m", "--by", "tenure")) == 6


def test_a_test_without_an_effect_has_no_driver(published):
    assert published.rows("drivers", experiment="same") == []
    for metric in ("m", "tool_errors", "cost", "p95"):
        rows = ask(published, "explain", "same", metric)
        assert rows
        assert clear(rows) == []


@pytest.mark.parametrize(
    ("test", "metric"),
    [("t", "m"), ("t", "tool_errors"), ("t", "cost"), ("t", "p95"), ("t", "latency"), ("capped", "m")],
)
def test_each_dimensions_parts_add_up_to_the_unadjusted_change(published, test, metric):
    totals = defaultdict(float)
    for row in ask(published, "explain", test, metric):
        totals[row["dimension"]] += row["contribution"] if row["kind"] == "part" else math.nan
    parts = [total for total in totals.values() if not math.isnan(total)]
    assert parts
    assert parts == pytest.approx([published.metric(test, metric).raw_diff] * len(parts))


def test_a_part_and_a_segment_agree_with_a_plain_count(published):
    rows = {(row["dimension"], row["value"]): row for row in ask(published, "explain", "t", "tool_errors")}
    control, treatment, variance = by_arm(SESSIONS, lambda session: errors(session, "issue_refund"), calls)
    part = rows["tool", "issue_refund"]
    assert part["contribution"] == pytest.approx(treatment - control)
    assert part["ci_high"] - part["ci_low"] == pytest.approx(2 * 1.96 * math.sqrt(variance), rel=0.1)
    german = [session for session in SESSIONS if session["country"] == "de"]
    control, treatment, _ = by_arm(german, errors, calls)
    share = sum(map(calls, german)) / sum(map(calls, SESSIONS))
    assert rows["country", "de"]["contribution"] == pytest.approx(share * (treatment - control))


def test_neither_a_name_for_the_arm_nor_one_users_value_is_published(published):
    rows = [row for test in ("t", "capped") for row in ask(published, "explain", test)]
    assert ("part", "shop", "north") in clear(rows)
    assert {row["dimension"] for row in rows}.isdisjoint({"prompt", "sessions.prompt", "email", "arguments"})


def test_the_printed_command_shows_the_drivers_conversations(published):
    printed = published.command("explain", "t", "tool_errors").out
    _, *command = shlex.split(re.search("To read them: (.*)", printed)[1])
    found = ask(published, *command, "--limit", "1000")
    wanted = [session for session in SESSIONS if any(code == "currency" for _, code in session["calls"])]
    assert {(own["user_id"], own["session_id"]) for own in found} == {(own["user"], own["id"]) for own in wanted}
    by_id = {(own["user"], own["id"]): own for own in wanted}
    for shown in found:
        session = by_id[shown["user_id"], shown["session_id"]]
        own_calls = [(call["tool"], call.get("errorCode")) for turn in shown["turns"] for call in turn["tool_calls"]]
        assert own_calls == session["calls"]
        assert [turn["latency_ms"] for turn in shown["turns"]] == pytest.approx(session["latencies"], abs=0.01)
        assert [row["event"] for row in shown["outcomes"]] == ["handoff"] * (not session["is_resolved"])
        assert all(turn["input"].endswith(HOSTILE) and len(turn["model_calls"]) == 1 for turn in shown["turns"])
    assert "\x1b" not in published.command(*command).out


@pytest.mark.parametrize(
    ("where", "is_met"),
    [
        ("event = 'Handoff' and plan = 'pro'", lambda own: not own["is_resolved"] and own["plan"] == "pro"),
        ("event is null and sessions.turns > 1", lambda own: own["is_resolved"] and len(own["calls"]) > 1),
        ("output like '%currency%'", lambda own: any(code == "currency" for _, code in own["calls"])),
        ("tool = 'search' and status != 'ok' and arguments.orderNo > 0", lambda own: errors(own, "search")),
        ("latency_ms > 1900.5 and cached_tokens = 0", lambda own: max(own["latencies"]) > 1900),
    ],
)
def test_a_condition_reads_any_log(published, where, is_met):
    outcome = published.command("conversations", "t", "--where", where, "--limit", 1)
    assert f"That is 1 of {sum(map(bool, map(is_met, SESSIONS))):,} sessions." in outcome.err


def test_exploring_the_designs_metrics_gives_the_published_figures(published):
    for test in ("t", "capped"):
        for row in ask(published, "explore", test):
            result = published.metric(test, row["metric"])
            assert (row["segment"], row["exploratory"]) == (None, True)
            assert [row["control_value"], row["diff"]] == pytest.approx([result.control_value, result.diff])
    assert result.diff != pytest.approx(result.raw_diff)


@pytest.mark.parametrize(
    ("by", "segment", "kept", "tool"),
    [
        ("plan", "pro", lambda own: own["plan"] == "pro", None),
        ("country", "us", lambda own: own["country"] == "us", None),
        ("sessions.intent", "refund", lambda own: own["intent"] == "refund", None),
        ("tool_calls.tool", "search", lambda own: True, "search"),
    ],
)
def test_a_split_agrees_with_a_plain_count(published, by, segment, kept, tool):
    rows = ask(published, "explore", "t", "--metric", "tool_errors", "--by", by, "--where", "country != 'fr'")
    (row,) = (row for row in rows if row["segment"] == segment)
    own = [session for session in SESSIONS if kept(session) and session["country"] != "fr"]
    control, treatment, variance = by_arm(own, lambda own: errors(own, tool), lambda own: calls(own, tool))
    assert [row["control_value"], row["treatment_value"]] == pytest.approx([control, treatment])
    assert row["ci_high"] - row["ci_low"] == pytest.approx(2 * 1.96 * math.sqrt(variance), rel=0.2)
    assert ("may affect which rows" in (row["note"] or "")) == ("." in by)


def test_a_new_metric_may_have_any_column_and_window_and_changes_nothing(published):
    def kept():
        return {
            path: path.read_bytes()
            for path in published.root.rglob("*.*")
            if path.is_file() and ".liftgate" not in path.parts
        }

    before = kept()
    metrics = (
        "{currency: {numerator: {from: tool_calls, where: \"error_code = 'currency'\"}, denominator: sessions}}",
        "{soon: {numerator: {from: outcomes, window: 15m}, denominator: {from: sessions, window: 15m}}}",
        "{wait: {mean: {from: turns, where: \"intent = 'refund'\", value: latency_ms}}}",
        "{numerator: {count: handof}, denominator: sessions}",
    )
    currency, soon, wait, misspelt = ask(
        published, "explore", "t", *(part for own in metrics for part in ("--metric", own))
    )
    treated = [session for session in SESSIONS if session["arm"] == "treatment"]
    broken = sum(code == "currency" for session in treated for _, code in session["calls"])
    assert currency["treatment_value"] == pytest.approx(broken / len(treated))
    assert soon["treatment_value"] == pytest.approx(fmean(not session["is_resolved"] for session in treated))
    waits = [ms for session in treated if session["intent"] == "refund" for ms in session["latencies"]]
    assert wait["treatment_value"] == pytest.approx(fmean(waits), abs=0.01)
    assert "no event handof" in misspelt["note"]
    assert kept() == before


def test_the_printed_query_gives_the_same_values(published):
    question = "explore", "t", "--by", "tool_calls.tool", "--where", "plan = 'pro'"
    query = published.command(*question, "--sql").out
    values = {(row["metric"], row["segment"], row["arm"]): row["value"] for row in ask(published, "sql", query)}
    rows = ask(published, *question)
    assert len(values) == 2 * len(rows) == 40
    for row in rows:
        own = [values[row["metric"], row["segment"], arm] for arm in ARMS]
        assert own == pytest.approx([row["control_value"], row["treatment_value"]])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("explore", "t", "--by", "cuntry"), "The nearest name is country"),
        (("explore", "t", "--metric", "costs"), "is no metric"),
        (("explore", "t", "--metric", "{numerator: turns}"), "key denominator: is missing"),
        (
            ("explore", "t", "--metric", "{mean: {from: outcomes, value: amont}}"),
            "no file of outcomes has the column amont",
        ),
        (("explore", "uneven"), "is invalid"),
        (("explain", "uneven"), "is invalid"),
        (("explain", "t", "speed"), "has no metric speed"),
        (("conversations", "t", "--where", "event = = 1"), "--where"),
        (("conversations", "t", "--arm", "v2"), "has no arm v2"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(published, arguments, cause):
    outcome = published.command(*arguments, "--json")
    assert (outcome.code, outcome.out) == (2, "")
    assert cause in outcome.err


def test_a_script_gets_the_same_answers(published):
    project = liftgate.Project(published.root)
    assert {row.experiment: row.decision for row in project.run()}["t"] == "reject"
    result = project.decision("t")
    assert (result.decision, result.reason) == ("reject", published.decision("t").reason)
    assert "fail" in {row.verdict for row in result.metrics}
    assert "srm" in {row.check_name for row in result.checks}
    explored = project.explore("t", metric=TOOL_ERRORS, by="country").to_pylist()
    assert max(explored, key=lambda row: row["diff"])["segment"] == "de"
    assert project.explain("t").to_pylist() == ask(published, "explain", "t")
    assert project.sql("select count(*) as n from sessions where experiment = 't'")["n"][0].as_py() == len(SESSIONS)
    assert [own["arm"] for own in project.conversations("t", arm="Control", limit=3)] == ["control"] * 3
    with pytest.raises(liftgate.LiftgateError, match="nearest name"):
        project.explore("t", by="cuntry")


def test_importing_the_package_stays_light():
    heavy = "{'duckdb', 'dbt', 'dagster', 'scipy', 'sqlglot', 'jinja2'}"
    code = f"import sys, liftgate; liftgate.Project; print({heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"


def test_a_decision_stands_when_its_explanation_fails(project, monkeypatch):
    world.scenarios["capped"].write(project)
    monkeypatch.setattr("liftgate.warehouse.questions.accounts.Accounting.accounts", lambda *_: 1 / 0)
    assert "its drivers are missing" in project.command("run").err
    assert project.metric("capped", "m").verdict == "better"


def test_a_value_in_a_folders_name_is_a_column(project):
    s = World().new("t")
    s.design()
    s.clear_win()
    rows = s.logs.pop("exposures")
    for at, region in enumerate(("eu", "us")):
        project.write(f"logs/exposures/day={s.start}/region={region}/rows.parquet", rows[at::2])
    rows = ask(s.write(project).run(), "explore", "t", "--by", "region")
    assert [(row["segment"], row["control_units"]) for row in rows] == [(None, 200), ("eu", 100), ("us", 100)]


def test_a_tool_that_is_merely_called_more_is_no_driver(published):
    for metric in ("m", "spelled_out"):
        assert clear(ask(published, "explain", "busier", metric)) == [("part", "tool", "refund")]
