"""One id in several spellings or types is one id."""

import json
from uuid import NAMESPACE_OID, UUID, uuid5

import pyarrow as pa
import pytest

import liftgate
from helpers.ingestion import stored
from helpers.scenarios import Scenario

TS = 1772445600
ONE = UUID("f81d4fae-7dec-11d0-a765-00a0c91e6bf6")
SPELLINGS = [str(ONE), str(ONE).upper(), ONE.hex, f"{{{ONE}}}", ONE.urn, "F81d4fae-7dec-11d0-a765-00a0c91e6bf6"]


def outcomes(ids):
    return {"user_id": ids, "session_id": ids, "event_id": ids, "ts": [TS] * len(ids), "event": ["x"] * len(ids)}


def distinct_keys(project, *columns):
    files = {f"{at}.parquet": pa.table(outcomes(ids)) for at, ids in enumerate(columns)}
    return len(set(stored(project, "outcomes", "user_key, session_key, row_key", files)))


def test_a_uuid_is_one_id_in_any_spelling_or_type(project):
    assert distinct_keys(project, SPELLINGS, pa.array([ONE.bytes], pa.uuid()), pa.array([ONE.bytes])) == 1


def test_a_number_is_one_id_in_any_type(project):
    assert distinct_keys(project, [42], [42.0], ["42", "42.0"]) == 1


def test_other_ids_keep_their_case_and_hyphens(project):
    ids = ["ab", "AB", "a-b", f"x{ONE}", f"X{ONE}", f"{ONE.hex[:5]}----{ONE.hex[5:]}", ONE.hex]
    assert distinct_keys(project, ids) == len(ids)


@pytest.mark.parametrize("log", ["model_calls", "tool_calls"])
def test_a_call_that_failed_and_one_that_succeeded_are_two(project, log):
    call = {"invocation_id": "i", "call_id": "c", "tool": "t"}
    rows = [call | {"ts": TS + at, "status": status} for at, status in enumerate(["error", "ok", None])]
    failed, succeeded, repeated = stored(project, log, "row_key", {"a.parquet": rows})
    assert failed != succeeded
    assert repeated == succeeded


def test_forget_finds_every_spelling(project):
    s = Scenario("t")
    s.design()
    s.write(project)
    turn = uuid5(ONE, "turn")
    other = {"user_id": "other", "ts": TS, "event": "x"}
    lines = [*(other | {"user_id": one} for one in SPELLINGS), other | {"note": f"ask {ONE.hex.upper()}"}]
    events = project.write("logs/outcomes/a.jsonl", "\n".join(map(json.dumps, lines)))
    project.write("logs/exposures/a.csv", f"user_id,ts,invocation_id\n{ONE},{TS},{turn}\n")
    calls = project.write("logs/model_calls/a.csv", f"invocation_id,ts\n{turn.hex.upper()},{TS}\nother,{TS}\n")
    assert project.command("forget", SPELLINGS[1], "--yes").code == 0
    assert json.loads(events.read_text()) == other | {"note": "ask [forgotten]"}
    assert calls.read_text() == f"invocation_id,ts\nother,{TS}\n"
    assert stored(project, "attributes", "ts_us", {"late.csv": f"user_id,plan\n{SPELLINGS[-1]},pro\n"}) == []


def test_outcomes_join_across_spellings_and_the_salt_hashes_the_exposures(project):
    s = Scenario("t")
    s.design(salt="pepper")
    for number in range(60):
        user = str(uuid5(NAMESPACE_OID, str(number))).upper()
        s.turn(user, liftgate.assign(user, salt="pepper", arms={"control": 1, "treatment": 1}), user_id=user)
        s.outcome(user, "handoff", user_id=user.lower())
    s.write(project).run()
    assert {row.arm for row in project.rows("user_sums")} == {"control", "treatment"}
    assert project.metric("t", "m").control_value == 0
    assert project.check("t", "assignment").status == "pass"
