"""Canaries whose harm is hidden, late or cannot be seen: two runs of one project."""

from datetime import timedelta

import pytest

from helpers.canaries import FAILED, HOUR, START, as_of, shares, traffic, write_canary, write_traffic
from helpers.projects import Project
from helpers.scenarios import P95
from liftgate import assign

pytestmark = pytest.mark.slow

BY_SESSION = {"numerator": {"sessions_with": "handoff"}, "denominator": "sessions", "better": "lower"}
LONG = ((0.2, 24),)


def write_bot(project, name, arm, *, fails, count=4000):
    users = (f"bot-{number}" for number in range(99))
    bot = next(user for user in users if assign(user, salt=name, arms={"control": 0.8, "treatment": 0.2}) == arm)
    turns = [
        {"user_id": bot, "session_id": f"{name}{number}", "ts": START + number * timedelta(seconds=4)}
        | {"invocation_id": f"{name}-bot-{number}"}
        for number in range(count)
    ]
    project.write(f"logs/exposures/{name}-bot.parquet", [turn | {"experiment": name, "arm": arm} for turn in turns])
    calls = [{"invocation_id": turn["invocation_id"], "ts": turn["ts"] + timedelta(seconds=30)} for turn in turns]
    project.write(f"logs/model_calls/{name}-bot.parquet", calls)
    if fails:
        project.write(f"logs/outcomes/{name}-bot.parquet", [turn | {"event": "handoff"} for turn in turns])


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("blind"))
    for name, arm, failing in (("hiding", "control", 2), ("diluting", "treatment", 2), ("harmless", "control", 20)):
        write_canary(project, name, LONG, metrics={"failed": BY_SESSION})
        write_traffic(project, name, 0.2, 0, 6, failing=(20, failing))
        write_bot(project, name, arm, fails=arm == "control")
    write_canary(project, "slow_bot", LONG, guardrails={"p95": {"relative": 0.2}}, metrics={"p95": P95})
    write_traffic(project, "slow_bot", 0.2, 0, 6)
    write_bot(project, "slow_bot", "control", fails=False)
    write_canary(project, "tail_bot", LONG, guardrails={"p95": {"relative": 0.2}}, metrics={"p95": P95})
    write_traffic(project, "tail_bot", 0.2, 0, 6)
    write_bot(project, "tail_bot", "control", fails=False, count=250)
    for name in ("late", "lopsided", "stopped", "edited"):
        write_canary(project, name, LONG)
        logs = traffic(name, 0.2, 0, 6, failing=(20, 2 if name == "late" else 20))
        exposures = logs["exposures"]
        if name in ("lopsided", "stopped"):
            project.write(f"logs/exposures/_{name}-late.parquet", [row for row in exposures if row["arm"] != "control"])
            exposures = [row for row in exposures if row["arm"] == "control"]
        project.write(f"logs/exposures/{name}.parquet", exposures)
        project.write(f"logs/outcomes/{'_late-late' if name == 'late' else name}.parquet", logs["outcomes"])
    project.first_shares = shares(project.run(*as_of(5)))
    project.first_rows = {row.experiment: row for row in project.rows("latest_decisions")}
    for name in ("exposures/_lopsided", "outcomes/_late"):
        (path := project.root / f"logs/{name}-late.parquet").rename(path.with_name(path.name[1:]))
    assert project.command("canary", "stop", "stopped").code == 0
    write_canary(project, "edited", LONG, guardrails={"failed": {"absolute": 0.9}})
    return project.run(*as_of(6))


@pytest.mark.parametrize("name", ["hiding", "diluting"])
def test_one_bot_cannot_hide_harm(project, name):
    assert (project.first_rows[name].decision, project.first_shares[name]) == ("reject", 0)


def test_a_bot_alone_rolls_nothing_back(project):
    assert (project.decision("harmless").decision, shares(project)["harmless"]) == ("collecting", 0.2)


@pytest.mark.parametrize("name", ["slow_bot", "tail_bot"])
def test_a_quantile_that_a_bot_sets_cannot_be_judged(project, name):
    assert shares(project)[name] == 0
    assert "`dominant_unit` is accepted" in project.decision(name).reason


def test_an_invalid_canary_is_not_served_until_its_logs_are_whole(project):
    assert (project.first_rows["lopsided"].decision, project.first_shares["lopsided"]) == ("invalid", 0)
    assert (project.decision("lopsided").decision, shares(project)["lopsided"]) == ("collecting", 0.2)
    events = project.query("from canary_events where experiment = 'lopsided' order by rowid")
    assert [(row.event, row.share) for row in events] == [("start", 0.2), ("suspend", 0), ("restore", 0.2)]


def test_an_edited_canary_is_not_served(project):
    assert (project.first_shares["edited"], shares(project)["edited"]) == (0.2, 0)


def test_an_invalid_canary_that_is_stopped_stays_invalid_and_shows_no_effect(project):
    assert project.decision("stopped").decision == "invalid"
    assert project.rows("metric_results", experiment="stopped") == []
    assert {row.diff for row in project.rows("canary_looks", experiment="stopped")} == {None}


def test_a_late_rollback_says_when_harm_showed_when_it_ended_and_whom_it_reached(project):
    treated = sum(row["arm"] == "treatment" for row in traffic("late", 0.2, 0, 6)["exposures"])
    reason = project.decision("late").reason
    assert "The look at 2026-03-02 10:00 UTC" in reason
    assert f"withdrawn at 2026-03-02 15:00 UTC. By then it had reached {treated} users in step 1." in reason
    (event,) = project.rows("canary_events", experiment="late", event="rollback")
    assert event.withdrawn_at - event.happened_at == 5 * HOUR
    assert "2026-03-02 15:00" in (project.root / "reports/late.html").read_text()


def test_a_canary_is_not_served_while_a_log_is_silent(tmp_path):
    project = Project(tmp_path)
    write_canary(project, "c", LONG, metrics={"failed": FAILED})
    write_traffic(project, "c", 0.2, 0, 1)
    write_traffic(project, "c", 0.2, 1, 5, without=["outcomes"])
    assert shares(project.run(*as_of(5))) == {"c": 0}
    assert "the outcomes log, which has no row" in project.decision("c").reason
    project.write("logs/outcomes/back.parquet", [{"user_id": "anyone", "event": "handoff", "ts": START + 5.9 * HOUR}])
    project.write("logs/exposures/back.parquet", [{"user_id": "anyone", "ts": START + 5.8 * HOUR}])
    assert shares(project.run(*as_of(6))) == {"c": 0.2}


def test_a_step_passes_at_the_last_look_that_a_lagging_log_reaches(tmp_path):
    project = Project(tmp_path)
    for name, hours, failing in (("due", 4, 10), ("early", 6, 10), ("harmful", 4, 2)):
        write_canary(project, name, ((0.2, hours),))
        write_traffic(project, name, 0.2, 0, 5, failing=(10, failing))
        write_traffic(project, name, 0.2, 5, 6, without=["outcomes"])
    for _ in range(2):
        decisions = {row.experiment: row.decision for row in project.run(*as_of(6)).rows("latest_decisions")}
        assert decisions == {"due": "ship", "early": "collecting", "harmful": "reject"}
        assert "The look at 2026-03-02 14:00 UTC" in project.decision("due").reason
