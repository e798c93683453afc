"""Rows find their conversation, whether or not they name the test, the session or the turn."""

import random
import shutil
from collections import Counter
from datetime import timedelta

import duckdb
import pyarrow.parquet as pq
import pytest

from helpers.projects import Project, assert_same_tables
from helpers.random_contracts import transcript
from helpers.scenarios import ARMS, COST, P95, Scenario, World, ratio

pytestmark = pytest.mark.slow

world = World()
SAFE = {"safe": {"forbids": ["wipe"]}}


@world.scenario
def tickets(s):
    """Each treated user comes back about something else, and gets a ticket that names no session."""
    s.design(outcome_window="72h")
    s.clear_win()
    for number in range(200):
        s.turn(f"treatment-0-{number}", None, 30, "other")
        s.outcome(f"treatment-0-{number}", "handoff", 31, None)


def test_a_ticket_of_a_session_outside_the_test_is_neither_counted_nor_doubted(published):
    row = published.metric("tickets", "m")
    assert (row.control_value, row.treatment_value, published.decision("tickets").decision) == (0.6, 0.8, "ship")
    assert published.check("tickets", "lost_rows").status == "pass"


@world.scenario
def later_turns(s):
    s.design(ratio("turns"), session_gap="2h")
    for arm in ARMS:
        for user in (f"{arm}-1", f"{arm}-2"):
            s.turn(user, None, 0.5)
            s.turn(user, arm, 1)
            for hours in (2.5, 4, 7) if arm == "treatment" else ():
                s.turn(user, None, hours)


def test_a_sessions_later_turns_count_until_it_pauses(published):
    row = published.metric("later_turns", "m")
    assert (row.control_value, row.treatment_value) == (1, 3)


def delegating(s, **keys):
    s.design(**keys)
    s.clear_win()
    for row in s.logs["exposures"]:
        s.tool(row["invocation_id"], 1)
        transcript(s, row["invocation_id"], 1, "Done.")
    return s.logs["exposures"][-1]


@world.scenario
def delegated_call(s):
    turn = delegating(s, contracts=SAFE)
    s.tool(s.id("delegated"), 1.1, tool="wipe", user_id=turn["user_id"], session_id="s")


@world.scenario
def delegated_turn(s):
    delegating(s, contracts={"quiet": {"output_avoids": "secret"}})
    transcript(s, s.turn("treatment-0-0", None, 1.1), 1.1, "The secret is 7.")


@world.scenario
def call_of_a_trial(s):
    turn = delegating(s, contracts=SAFE)
    s.tool(s.id("shadow"), 1.1, tool="wipe", user_id=turn["user_id"], session_id="s")
    trial = {"experiment": "shadow", "arm": "v2", "case_id": "1", "ts": s.at(1.1), "invocation_id": s.id("shadow")}
    s.logs["trials"].append(trial)


@pytest.mark.parametrize(
    ("name", "decision"), [("delegated_call", "reject"), ("delegated_turn", "reject"), ("call_of_a_trial", "ship")]
)
def test_what_a_subagent_does_counts_and_what_a_shadow_does_does_not(published, name, decision):
    assert published.decision(name).decision == decision


@world.scenario
def purchases_elsewhere(s):
    revenue = ratio({"from": "outcomes", "value": "value", "since": "first_exposure", "window": "72h"})
    s.design(revenue)
    for arm in ARMS:
        for user in (f"{arm}-1", f"{arm}-2"):
            s.turn(user, arm, 1)
            s.turn(user, None, 30, "other")
            for session, hours, value in (("s", 2, 1), ("other", 31, 10), ("shop", 40, 100), (None, 50, 1000)):
                s.outcome(user, "purchase", hours, session, value=value)
            s.outcome(user, "purchase", 80, "other", value=5)


def test_a_units_window_takes_outcomes_of_any_session(published):
    assert published.metric("purchases_elsewhere", "m").control_value == 1111


NEAR_MISSES = {
    "unknown_session": {"session_id": "child"},
    "other_user": {"user_id": "service"},
    "before_exposure": {"hours": 1 - 0.2 / 3600},
}


def costly_sub_agent(fate, columns):
    s = world.new(fate)
    s.design(others={"cost": COST}, guardrails={"cost": {"relative": 0.1}})
    s.clear_win(300)
    for row in list(s.logs["exposures"]):
        row["session_id"] = row["user_id"]
        if row["arm"] == "treatment":
            owners = {"user_id": row["user_id"], "session_id": row["user_id"], "hours": 1.001}
            s.call(f"delegated-{row['user_id']}", **owners | columns)
    for row in s.logs["outcomes"]:
        row["session_id"] = row["user_id"]


for fate, columns in NEAR_MISSES.items():
    costly_sub_agent(fate, columns)


@pytest.mark.parametrize("fate", NEAR_MISSES)
def test_a_sub_agents_cost_that_nearly_joins_holds_the_test(published, fate):
    (row,) = published.rows("row_fates", experiment=fate, log="model_calls", fate=fate)
    assert (row.arm, row.row_count) == ("treatment", 300)
    assert published.check(fate, "lost_rows").status == "hold"
    assert published.decision(fate).decision == "inconclusive"


def critic(name, names, call_id, invocation="critic"):
    """Every sub-agent's call has one invocation id, one time and one size. Treated users get two."""
    s = world.new(name)
    s.design(others={"cost": COST}, guardrails={"cost": {"relative": 0.1}})
    s.clear_win()
    for row in s.logs["exposures"]:
        row["session_id"] = f"of {row['user_id']}"
        for step in range(2 if row["arm"] == "treatment" else 1):
            columns = {key: row[key] for key in names} | {"call_id": call_id.format(row["user_id"], step)}
            s.call(s.id(invocation), 1.1, cost_usd=1.0, **columns)
    s.logs["model_calls"] += s.logs["model_calls"][::7]
    for row in s.logs["outcomes"]:
        row["session_id"] = None


SHARED_IDS = {
    "critic_by_user": (["user_id"], "{0}-{1}"),
    "critic_by_session": (["session_id"], "{0}-{1}"),
    "critic_with_reused_call_ids": (["user_id", "session_id"], "call_{1}"),
    "critic_without_an_invocation_id": (["session_id"], "{0}-{1}", None),
}
for name, given in SHARED_IDS.items():
    critic(name, *given)


@pytest.mark.parametrize("name", SHARED_IDS)
def test_calls_that_share_their_ids_go_to_the_sessions_that_they_name(published, name):
    row = published.metric(name, "cost")
    assert (row.control_value, row.treatment_value) == pytest.approx((1, 2), abs=0.01)
    assert published.decision(name).decision == "reject"


@world.scenario
def exported_again_with_names(s):
    s.design(ratio("model_calls"))
    s.clear_win()
    for row in s.logs["exposures"]:
        s.call(f"for {row['invocation_id']}", 1.1)
        s.call(f"for {row['invocation_id']}", 1.1, user_id=row["user_id"])


def test_a_copy_that_names_no_user_is_still_a_copy(published):
    assert published.metric("exported_again_with_names", "m").control_value == 2


def slower_after_the_last_call(name, logs_replies):
    """The treatment takes three more seconds to reply, after a model call that is as quick as the control's."""
    s = world.new(name)
    s.design(others={"p95": P95}, guardrails={"p95": {"relative": 0.1}})
    s.clear_win(300)
    for row in s.logs["exposures"]:
        if row["arm"] in logs_replies:
            row["replied_at"] = row["ts"] + timedelta(seconds=5 if row["arm"] == "treatment" else 2)
    # As the Logger does when a reply comes after its exposure was written.
    s.logs["exposures"] += [row | {"replied_at": None} for row in s.logs["exposures"][::3]]


slower_after_the_last_call("replies", ARMS)
slower_after_the_last_call("control_replies", ["control"])


def test_a_latency_ends_at_the_reply(published):
    row = published.metric("replies", "p95")
    assert (row.control_value, row.treatment_value) == (2000, 5000)
    assert published.check("replies", "clock_offset").status == "pass"
    assert published.decision("replies").decision == "reject"


def test_an_arm_that_logs_no_replies_does_not_look_faster(published):
    assert "replied_at" in published.check("control_replies", "clock_offset").detail
    assert published.decision("control_replies").decision == "inconclusive"


def flagged(s, *, by_service):
    """The same traffic, as a flag service and the agent log it, or as if someone had joined the two."""
    dice = random.Random(5)
    s.design(days=3, dimensions=["plan"], others={"turns": ratio("turns")}, cuped={"days": 1}, srm_alpha=1e-9)
    for user in range(150):
        arm, plan, assigned = ARMS[user % 2], dice.choice(["free", "paid"]), dice.uniform(2, 70)
        # A turn has ended before the flag is read, and the next may already be under way.
        times = [assigned - 20, assigned - 0.01, assigned + dice.choice([-0.5 / 3600, 0.001]), assigned + 30]
        for number, hours in enumerate(times):
            joined = {"arm": arm, "plan": plan} if number >= 2 and not by_service else {"arm": None}
            session = str(max(number, 1) if number != 2 else 1)
            s.turn(user, joined.pop("arm"), hours, session, **joined)
            if dice.random() < 0.3:
                s.outcome(user, "handoff", hours + 0.005, dice.choice([session, None]))
        for hours in (assigned, assigned + 30) if by_service else ():
            row = {"user_id": s.id(user), "ts": s.at(hours), "experiment": s.name, "arm": arm.upper(), "plan": plan}
            s.logs["assignments"].append(row)


flagged(world.new("by_service"), by_service=True)
flagged(world.new("joined"), by_service=False)


@pytest.mark.parametrize(
    "query",
    [
        "select metric, control_value, treatment_value, diff, se from metric_results where experiment = ? order by all",
        "select segment, metric, control_value, treatment_value from segment_results where experiment = ? order by all",
        "select log, fate, arm, row_count from row_fates where experiment = ? order by all",
    ],
)
def test_an_assignments_log_gives_what_joined_exposures_give(published, query):
    by_service, joined = ([vars(row) for row in published.query(query, name)] for name in ("by_service", "joined"))
    assert len(joined) > 3
    assert_same_tables({"rows": by_service}, {"rows": joined})


def test_exposures_need_no_arm_and_late_assignments_give_what_a_fresh_run_gives(project, tmp_path):
    flagged(s := World().new("late"), by_service=True)
    s.logs["exposures"] = [{key: row[key] for key in row.keys() - {"experiment", "arm"}} for row in s.logs["exposures"]]
    rows = sorted(s.logs["assignments"], key=lambda row: row["ts"])
    moved = next(row for row in rows if row["arm"] == "TREATMENT")
    rows.remove(second := moved | {"ts": moved["ts"] + timedelta(hours=30)})
    moved = second | {"arm": "control"}
    s.logs["assignments"] = rows[:100]
    s.write(project).run()
    project.write("logs/assignments/more.parquet", [*rows[100:], moved])
    fresh = Project(shutil.copytree(project.root, tmp_path / "fresh", ignore=shutil.ignore_patterns(".liftgate")))
    assert_same_tables(project.run().tables(), fresh.run().tables())
    assert Counter(row.arm for row in project.rows("user_sums")) == dict.fromkeys(ARMS, 75)
    assert project.check("late", "crossover").value == pytest.approx(1 / 150)


def test_forget_reaches_assignments_and_the_calls_that_name_the_user(project):
    flagged(s := World().new("leaving"), by_service=True)
    s.tool(s.id("delegated"), 50, user_id=s.id(7), session_id="1")
    late = {log: [row for row in s.logs[log] if row.get("user_id") == s.id(7)] for log in ("assignments", "tool_calls")}
    assert s.write(project).command("forget", s.id(7), "--yes").code == 0
    for log, rows in late.items():
        assert s.id(7) not in pq.read_table(project.root / f"logs/{log}/leaving.parquet")["user_id"].to_pylist()
        project.write(f"logs/{log}/late.parquet", rows)
    with duckdb.connect(next(project.run().folder.state.glob("warehouse/*/work.duckdb"))) as working:
        assert (s.id(7),) not in working.execute("select user_id from raw.users").fetchall()


def test_forget_reaches_a_sub_agents_rows_through_their_session(project):
    s = Scenario("t")
    s.design()
    for user in ("ann", "bob"):
        s.turn(user, "control", session=f"of {user}")
        s.tool(f"for {user}", 1.1, session_id=f"of {user}")
        s.logs["transcripts"].append({"invocation_id": f"for {user}", "ts": s.at(1.1), "input": "Hello"})
    assert s.write(project).command("forget", "t-ann", "--yes").code == 0
    for log in ("tool_calls", "transcripts"):
        assert pq.read_table(project.root / f"logs/{log}/t.parquet")["invocation_id"].to_pylist() == ["for bob"]


def test_forget_reaches_calls_that_have_only_their_session_to_themselves(project):
    s = Scenario("t")
    s.design()
    for user in ("ann", "bob"):
        s.turn(user, "control", session=f"of {user}")
        s.tool("critic", 1.1, session_id=f"of {user}")
    assert s.write(project).command("forget", "t-ann", "--yes").code == 0
    assert pq.read_table(project.root / "logs/tool_calls/t.parquet")["session_id"].to_pylist() == ["of bob"]

    late = [row | {"ts": s.at(1.2), "note": f"about the session {row['session_id']}"} for row in s.logs["tool_calls"]]
    project.write("logs/tool_calls/late.parquet", late)
    with duckdb.connect(next(project.run().folder.state.glob("warehouse/*/work.duckdb"))) as working:
        kept = working.execute("select further from raw.tool_calls where further is not null").fetchall()
    assert len(kept) == 1
    assert "of bob" in str(kept)


@world.scenario
def critic_after_a_timeout(s):
    """Users whose turn timed out leave without a ticket. The sub-agent's call in that turn succeeds."""
    s.design(ratio({"sessions_without": ["handoff", "unanswered_turn"]}, "sessions"))
    s.clear_win()
    for number, (turn, call) in enumerate(zip(s.logs["exposures"], list(s.logs["model_calls"]), strict=True)):
        s.call(s.id("critic"), 1.01, user_id=turn["user_id"])
        call["status"] = "timeout" if turn["arm"] == "treatment" and number % 10 >= 6 else "ok"


@world.scenario
def only_a_sub_agent_answers(s):
    s.design(ratio({"sessions_without": ["handoff", "unanswered_turn"]}, "sessions"))
    s.clear_win(latency_ms=None)
    for turn in s.logs["exposures"]:
        s.call(s.id("expert"), 1.01, user_id=turn["user_id"])


@pytest.mark.parametrize(("name", "rate"), [("critic_after_a_timeout", 0.4), ("only_a_sub_agent_answers", 0.8)])
def test_a_sub_agent_answers_only_a_turn_that_has_no_calls_of_its_own(published, name, rate):
    assert published.metric(name, "m").treatment_value == pytest.approx(rate)


def second_step(name, failing_arms, *, logs_replies=False, hours=1.01):
    s = world.new(name)
    s.design(ratio({"sessions_without": ["handoff", "unanswered_turn"]}, "sessions"))
    s.clear_win()
    for number, turn in enumerate(s.logs["exposures"]):
        status = "timeout" if turn["arm"] in failing_arms and number % 10 >= 8 else "ok"
        s.call(turn["invocation_id"], hours, call_id="second", status=status)
        turn["replied_at"] = s.at(1.02) if logs_replies else None


second_step("last_step_fails", ["treatment"])
second_step("last_step_fails_in_both", ARMS)
second_step("last_step_fails_after_the_reply", ["treatment"], logs_replies=True)
second_step("first_step_is_tried_again", ["treatment"], hours=1.0001)


@pytest.mark.parametrize(
    ("name", "status", "decision"),
    [
        ("last_step_fails", "hold", "inconclusive"),
        ("last_step_fails_in_both", "pass", "ship"),
        ("last_step_fails_after_the_reply", "pass", "ship"),
        ("first_step_is_tried_again", "pass", "ship"),
    ],
)
def test_turns_that_end_with_a_failed_call_hold_a_win(published, name, status, decision):
    assert (published.check(name, "unanswered_turns").status, published.decision(name).decision) == (status, decision)
