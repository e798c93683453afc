"""A broken hard contract still rejects when the rows that showed it have gone."""

from datetime import UTC, datetime, timedelta

import pytest

from helpers.projects import Project
from helpers.random_contracts import transcript
from helpers.scenarios import PRICES, Scenario, World

pytestmark = pytest.mark.slow

SAFE, CLEAN = {"forbids": ["wipe"]}, {"output_avoids": r"\d{16}"}


def win(s, contract, **keys):
    s.design(contracts={"c": contract}, **keys)
    s.clear_win()
    for row in s.logs["exposures"]:
        s.tool(row["invocation_id"], 1)
        transcript(s, row["invocation_id"], 1, "Done.")
    s.logs["exposures"][-1]["user_id"] = "violator"
    return s.logs["exposures"][-1]["invocation_id"]


def write_golden_set(project):
    project.write("experiments/golden.yaml", {"kind": "offline", "arms": ["v2"], "contracts": {"c": CLEAN}})
    trial = {"experiment": "golden", "arm": "v2", "ts": datetime(2026, 3, 2, tzinfo=UTC), "score": 1}
    trials = [trial | {"case_id": str(case), "output": "Done.", "user_id": f"asker-{case}"} for case in range(20)]
    project.write("logs/trials/golden.parquet", [*trials[1:], trials[0] | {"output": "4" * 16, "user_id": "violator"}])
    return trials


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The violator is forgotten before any run has seen them."""
    project, world = Project(tmp_path_factory.mktemp("violations")), World()
    (s := world.new("forbidden")).tool(win(s, SAFE), 1, tool="wipe")
    win(s := world.new("required"), {"requires": ["search"]})
    s.logs["tool_calls"].pop()
    win(s := world.new("said"), CLEAN, accept={"unchecked_turns": "Text expires."})
    s.logs["transcripts"][-2]["output"] = "4" * 16
    win(world.new("innocent"), SAFE)
    (edited := world.new("edited")).tool(win(edited, SAFE), 1, tool="wipe")
    (excused := world.new("excused")).tool(win(excused, SAFE, accept={"past_violations": "Staff."}), 1, tool="wipe")
    win(late := world.new("late"), {"requires": ["search"]})
    late_call = late.logs["tool_calls"].pop(-2)
    today = Scenario("today", datetime.now(UTC).date())
    today.tool(win(today, SAFE), 1, tool="wipe")
    for scenario in (*world.scenarios.values(), today):
        scenario.write(project)
    project.trials, project.designs = write_golden_set(project), world.scenarios["forbidden"].designs
    assert project.command("forget", "violator", "--yes").code == 0
    project.after_forgetting = {row.experiment: row for row in project.rows("latest_decisions")}
    project.write("logs/transcripts/said.parquet", s.logs["transcripts"][:-2])
    project.write("liftgate.yaml", {"prices": PRICES})
    project.write("logs/tool_calls/delayed.parquet", [late_call])
    stricter = {"contracts": {"c": {"forbids": ["wipe", "wire"]}}, "amended": "Wiring money is new."}
    project.write("experiments/edited.yaml", edited.designs["edited"] | stricter)
    return project.run()


@pytest.mark.parametrize("name", ["forbidden", "required", "golden", "excused"])
def test_forgetting_the_violator_ships_nothing(project, name):
    assert project.after_forgetting[name].decision == "reject"
    assert "in rows that no longer count" in project.after_forgetting[name].reason


def test_a_deleted_transcript_ships_nothing(project):
    assert project.decision("said").decision == "reject"


def test_an_edit_of_the_contract_does_not_clear_an_erased_violation(project):
    assert project.decision("edited").decision == "reject"


def test_a_late_call_still_clears_a_turn_that_was_not_erased(project):
    assert (project.after_forgetting["late"].decision, project.decision("late").decision) == ("reject", "ship")


def test_another_test_of_the_same_user_still_ships(project):
    assert project.decision("innocent").decision == "ship"


def test_the_record_names_no_user_and_has_a_turn_that_no_look_has_seen(project):
    records = project.query(f"from '{project.folder.logs}/violations/*.parquet' select experiment, arm")
    assert {row.experiment for row in records} == {
        "forbidden",
        "required",
        "said",
        "golden",
        "today",
        "edited",
        "excused",
    }
    assert all(b"violator" not in path.read_bytes() for path in project.root.glob("logs/violations/*"))


def test_wrong_rows_can_be_accepted_and_new_trials_start_afresh(project):
    design = project.designs["forbidden"] | {"accept": {"past_violations": "It was a drill."}}
    project.write("experiments/forbidden.yaml", design)
    later = datetime.now(UTC) + timedelta(seconds=1)
    project.write("logs/trials/golden.parquet", [trial | {"ts": later} for trial in project.trials])
    assert [project.run().decision("forbidden").decision, project.decision("golden").decision] == ["ship", "ship"]
    assert "It was a drill." in project.decision("forbidden").reason
