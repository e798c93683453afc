"""Parquet files that differ in schema give what uniform files give."""

import pyarrow as pa
import pytest

from helpers.projects import Project, to_table
from helpers.scenarios import ARMS, COST, P95, SPEND, Scenario


def retyped(rows, drop=(), **types):
    table = to_table(rows).drop_columns(list(drop))
    for name, type_ in types.items():
        column = pa.nulls(len(rows)) if type_ == pa.null() else table[name].cast(type_)
        table = table.drop_columns([name]).append_column(name, column)
    return table


@pytest.fixture(scope="module")
def drifted(tmp_path_factory):
    s = Scenario("drift")
    s.design(SPEND, others={"cost": COST, "p95": P95})
    for user, value in enumerate([50_000, 50_000, 50_002, 50_002]):
        s.turn(user, ARMS[user % 2], latency_ms=1000 + user, user_id=str(user + 7), call={"cached_tokens": None})
        s.outcome(user, "purchase", user_id=str(user + 7), value=value, note=None)
    s.outcome(0, "purchase", user_id="007", value=1)
    exposures, calls, outcomes = (s.logs.pop(log) for log in ("exposures", "model_calls", "outcomes"))
    project = s.write(Project(tmp_path_factory.mktemp("drift")))
    for name, table in {
        "exposures/a": retyped(exposures[:1], ts=pa.timestamp("ms"), user_id=pa.int32()),
        "exposures/b": retyped(exposures[1:2], ts=pa.timestamp("ns", "Asia/Tokyo"), user_id=pa.float64()),
        "exposures/deep/c": retyped(exposures[2:3], ts=pa.timestamp("ns"), arm=pa.dictionary(pa.int8(), pa.string())),
        "exposures/d [1]'*": retyped(exposures[3:], user_id=pa.binary(), session_id=pa.large_string()),
        "exposures/empty": retyped(exposures[:1], drop=["user_id"]).slice(0, 0),
        "exposures/_unfinished": retyped([exposures[0] | {"user_id": "ghost"}]),
        "model_calls/a": retyped(calls[:1], drop=["cached_tokens"], input_tokens=pa.int16()),
        "model_calls/b": retyped(calls[1:3], cached_tokens=pa.null(), input_tokens=pa.float32()),
        "model_calls/c": retyped(calls[3:], cached_tokens=pa.int64(), output_tokens=pa.decimal128(30, 2)),
        "outcomes/a": retyped(outcomes, value=pa.int32()),
        "outcomes/again": retyped(
            outcomes[:4], ["note"], value=pa.float64(), ts=pa.timestamp("ms"), user_id=pa.int64()
        ),
    }.items():
        project.write(f"logs/{name}.parquet", table)
    project.write("logs/outcomes/.half.parquet", b"PAR1")
    return project.run()


def test_ids_and_sums_agree_across_types(drifted):
    rows = [(row.user_id, row.turns, row.input_tokens, row.sum_purchase) for row in drifted.rows("user_sums")]
    assert rows == [("10", 1, 1000, 50_002), ("7", 1, 1000, 50_000), ("8", 1, 1000, 50_000), ("9", 1, 1000, 50_002)]
    assert drifted.metric("drift", "cost").control_value == pytest.approx((1000 * 0.3 + 100 * 2.5) / 1e6)
    assert drifted.rows("data_quality") == []


def test_timestamps_in_any_unit_and_zone_are_the_same_instants(drifted):
    row = drifted.metric("drift", "p95")
    assert row.control_value == 1002
    assert row.treatment_value == 1003


def test_32_bit_values_keep_their_variance(drifted):
    assert drifted.metric("drift", "m").raw_se ** 2 == pytest.approx(2 / 2 + 2 / 2)
