"""Canaries through the whole pipeline: two runs of one project."""

import json
import shutil
from datetime import timedelta

import pytest

from helpers.canaries import FAILED, HOUR, START, as_of, shares, traffic, write_canary, write_traffic
from helpers.projects import Project, assert_same_tables
from helpers.scenarios import P95
from liftgate.design.project import load_project
from liftgate.logs.canaries import CanaryEvent, rollouts
from liftgate.logs.records import read_records
from liftgate.workflows.rivals import refusals

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Its first run is when the first steps' time is up, and its second two hours later."""
    project = Project(tmp_path_factory.mktemp("canaries"))
    timed = {
        "guardrails": {"failed": {"absolute": 0.1}, "p95": {"relative": 0.2}},
        "metrics": {"failed": FAILED, "p95": P95},
    }
    designs = {"healthy": timed, "harmful": {}, "later_harm": {}, "few": {"min_units": 400}, "silent": {}, "paused": {}}
    designs |= {"stopped": {}, "forbidden": {"contracts": {"safe": {"forbids": ["wipe"]}}}, "edited": {}}
    bought = {"numerator": {"users_with": "purchase"}, "denominator": "users", "better": "higher"}
    designs["healthy"] = timed | {"metrics": timed["metrics"] | {"bought": bought}}
    designs |= {"unsure": {"guardrails": {"failed": {"absolute": 0.001}}}, "lopsided": {}}
    for name, keys in designs.items():
        write_canary(project, name, **keys)
        changes = {"harmful": {"failing": (20, 2)}, "forbidden": {"tool": "wipe"}}.get(name, {})
        write_traffic(project, name, 0.05 if name == "lopsided" else 0.2, 0, 0.75 if name == "silent" else 2, **changes)
    buyers = [row for row in traffic("healthy", 0.5, 2, 4)["exposures"] if row["arm"] == "control"]
    purchases = [{"user_id": row["user_id"], "ts": row["ts"], "event": "purchase"} for row in buyers]
    write_canary(project, "half_silent")
    write_traffic(project, "half_silent", 0.2, 0, 2, without=["outcomes"], failing=(4, 4))
    logs = traffic("half_silent", 0.2, 0, 2, failing=(4, 4))
    treated = {row["user_id"] for row in logs["exposures"] if row["arm"] == "treatment" and row["ts"] > START + HOUR}
    project.write(
        "logs/outcomes/half_silent.parquet", [row for row in logs["outcomes"] if row["user_id"] not in treated]
    )
    write_canary(
        project,
        "rival",
        variants={"control": "healthy_control", "treatment": "healthy_treatment"},
        start=(START + HOUR).isoformat(),
    )
    assert project.command("canary", "pause", "paused").code == 0
    project.first = project.command("run", *as_of(2))
    project.first_shares, project.first_rows = (
        shares(project),
        {row.experiment: row for row in project.rows("latest_decisions")},
    )
    (project.root / "experiments/rival.yaml").unlink()
    assert project.command("canary", "stop", "stopped", "--by", "on-call", "--note", "Complaints.").code == 0
    project.after_stop, project.gate_after_stop = shares(project), project.command("gate", "stopped")
    project.write("logs/outcomes/purchases.parquet", purchases)
    project.write("variants/edited_treatment.yaml", {"agent": "edited", "prompt": "unseen"})
    for name in ("healthy", "later_harm", "unsure"):
        write_traffic(project, name, 0.5, 2, 4, failing=(20, 3 if name == "later_harm" else 20))
    # Good news that comes late does not bring a variant back.
    write_traffic(project, "harmful", 0.2, 2, 4, failing=(2, 999))
    return project.run(*as_of(4))


def test_what_each_canary_is_served_after_its_first_step(project):
    grown = dict.fromkeys(("healthy", "later_harm", "stopped", "edited", "unsure"), 0.5)
    waiting = dict.fromkeys(("few", "silent", "half_silent", "paused"), 0.2)
    assert project.first_shares == grown | waiting | {"harmful": 0, "forbidden": 0, "lopsided": 0}


def test_the_decisions_after_the_second(project):
    found = {row.experiment: row.decision for row in project.rows("latest_decisions")}
    assert found == {
        "healthy": "ship",
        **dict.fromkeys(("harmful", "later_harm", "forbidden"), "reject"),
        **dict.fromkeys(("few", "silent", "half_silent", "paused", "edited", "unsure"), "collecting"),
        "stopped": "inconclusive",
        "lopsided": "invalid",
    }


def test_a_looks_counts_are_those_of_its_step_alone(project):
    logs, closed = traffic("later_harm", 0.5, 2, 4, failing=(20, 3)), START + 2.75 * HOUR
    treated = {row["user_id"] for row in logs["exposures"] if row["arm"] == "treatment" and row["ts"] < closed}
    failed = treated & {row["user_id"] for row in logs["outcomes"]}
    (look,) = project.rows("canary_looks", experiment="later_harm", step=2)
    assert (look.treatment_units, look.treatment_value) == (len(treated), pytest.approx(len(failed) / len(treated)))


def test_a_quantile_counts_the_turns_between_looks_too(project):
    logs = traffic("healthy", 0.2, 0, 1.75)
    pairs = zip(logs["exposures"], logs["model_calls"], strict=True)
    times = sorted(
        (call["ts"] - turn["ts"]) / timedelta(milliseconds=1) for turn, call in pairs if turn["arm"] == "control"
    )
    look = project.rows("canary_looks", experiment="healthy", step=1, metric="p95")[-1]
    assert look.control_value == times[-(-95 * len(times) // 100) - 1]


def test_each_move_is_on_record_with_its_evidence(project):
    events = project.query("from canary_events where experiment = 'later_harm' order by rowid")
    assert [(one.event, one.share) for one in events] == [("start", 0.2), ("advance", 0.5), ("rollback", 0)]
    assert "failed is clearly worse" in events[-1].detail


def test_a_step_that_waits_says_why_and_for_how_long(project):
    assert (
        "It needs 400 treated users. At this rate, that takes about 4 more hours." in project.first_rows["few"].reason
    )
    assert "exposures stop at 2026-03-02 09:45 UTC" in project.first_rows["silent"].reason
    assert "may be beyond its limit" in project.decision("unsure").reason


def test_a_stop_takes_effect_without_a_run(project):
    assert project.after_stop["stopped"] == 0
    assert 'on-call stopped it. "Complaints."' in project.decision("stopped").reason


def test_the_gate_never_passes_a_stopped_canary(project):
    assert (project.gate_after_stop.code, "was stopped after" in project.gate_after_stop.err) == (2, True)
    assert project.command("gate", "stopped", "--allow", "inconclusive").code == 3


def test_a_ship_names_a_secondary_metric_that_is_worse(project):
    assert "bought (-100 points) is clearly worse" in project.decision("healthy").reason


def test_a_ship_keeps_its_share_and_activates_nothing(project):
    (_, period) = json.loads(project.folder.serving.read_text())["agents"]["healthy"]
    assert (shares(project)["healthy"], period["stale_after_seconds"]) == (0.5, None)
    (status,) = project.rows("variant_status", variant="healthy_treatment")
    assert (status.status, status.canary) == ("CANDIDATE", "ship")


def test_an_edit_does_not_change_what_a_running_canary_serves(project):
    assert "unseen" not in project.folder.serving.read_text()


def test_a_second_design_for_one_agent_is_refused(project):
    assert project.first.code == 2
    assert "rival.yaml: would serve the agent healthy while healthy does" in " ".join(project.first.err.split())


def test_its_page_and_its_sessions(project):
    assert "Share of users" in (project.root / "reports/healthy.html").read_text()
    counted = project.command("sql", "select count(*) from sessions where experiment = 'healthy'", "--format", "csv")
    assert counted.out.split()[-1] == "1400"


def test_a_rebuild_moves_nothing(project):
    names = ("decisions", "canary_looks", "canary_events", "health_checks", "row_fates")
    before = project.tables(names)
    shutil.rmtree(project.folder.state)
    assert_same_tables(project.run(*as_of(4)).tables(names), before)


def test_a_schedule_looks_only_when_a_look_is_due(project):
    loaded, minute = load_project(project.folder), timedelta(minutes=1)
    due = [at for at in range(-180, 180) if rollouts(loaded, [], START + at * minute)[0].is_due_within(minute)]
    assert due == [-60, 0, 60, 120]


def test_a_log_that_stops_while_the_exposures_go_on_advances_nothing(tmp_path):
    project = Project(tmp_path)
    write_canary(project, "c")
    write_traffic(project, "c", 0.2, 0, 1)
    write_traffic(project, "c", 0.2, 1, 2, without=["outcomes"])
    assert "The outcomes log stops at" in project.run(*as_of(2)).decision("c").reason
    assert shares(project) == {"c": 0.2}


def test_a_step_waits_when_only_the_treatments_outcomes_stop(project):
    assert project.first_shares["half_silent"] == 0.2
    assert (
        "The treatment has no handoff events in its sessions from 2026-03-02 10:"
        in project.first_rows["half_silent"].reason
    )


def test_a_new_name_or_salt_cannot_bring_a_variant_back(project, tmp_path):
    copy = Project(tmp_path / "copy")
    shutil.copytree(project.root, copy.root, ignore=shutil.ignore_patterns(".liftgate"))
    (copy.root / "experiments/harmful.yaml").rename(copy.root / "experiments/again.yaml")
    write_canary(copy, "unsure", salt="another")
    refused = dict(refusals(load_project(copy.folder), read_records(copy.folder, CanaryEvent), START + 4 * HOUR))
    assert "the canary harmful has used it" in refused["again"]
    assert "the canary began with unsure" in refused["unsure"]


def test_a_live_test_that_is_dated_earlier_does_not_displace_a_started_canary(tmp_path):
    project = Project(tmp_path)
    write_canary(project, "c")
    dates = {"start": START.date(), "end": (START + 99 * HOUR).date(), "outcome_window": "1h"}
    variants = {"control": "c_control", "treatment": "c_treatment"}
    test = {"kind": "online", "arms": {"control": 0.5, "treatment": 0.5}, "variants": variants, "salt": "t", **dates}
    project.write("experiments/t.yaml", test | {"primary": "failed", "metrics": {"failed": FAILED}})
    started = CanaryEvent(START, "c", "start", START, 1, 0.2, "")
    assert [name for name, _ in refusals(load_project(project.folder), [started], START + HOUR)] == ["t"]
