"""The logger reads a value as the warehouse reads the same value in a file."""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from enum import Enum

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from liftgate import Logger
from liftgate.design.settings import LogSettings
from liftgate.ingest import values as sql
from liftgate.logs import values
from liftgate.logs.writer import read_rows

NOW = datetime(2026, 3, 2, 10, tzinfo=UTC)
Event = Enum("Event", {"HANDOFF": "handoff"}, type=str)


def in_a_file(value, kind):
    """What the warehouse's SQL makes of a column that holds the value."""
    connection = duckdb.connect()
    connection.execute("set timezone = 'UTC'")
    connection.register("file", pa.table({"v": [value]}))
    type_ = connection.execute("select typeof(v) from file").fetchone()[0]
    given, type_ = ("v", type_) if sql.is_native(kind, type_) else (sql.as_text("v", type_), "VARCHAR")
    read = {
        "text": sql.as_id("v"),
        "number": sql.as_number("v", type_, LogSettings(), may_be_number=False),
        "time": sql.as_instant("v", type_, LogSettings()),
    }[kind]
    return connection.execute(f"select {read} from (select {given} as v from file)").fetchone()[0]


@pytest.mark.parametrize(
    "value",
    [
        *(42, 42.0, 42.5, 1e18, "42.0", "042.0", " a\u00a0", Decimal("42.00"), Decimal("1.50"), True, b"ab", b"\xff"),
        *(np.int64(42), np.float32(42), np.float64("nan"), np.str_("a"), np.False_),
    ],
)
def test_ids(value):
    assert values.as_id(value) == in_a_file(value, "text")


@pytest.mark.parametrize(
    "value", [5, 2.5, " 5 ", "1e3", "True", False, Decimal("0.25"), np.int32(5), np.float32(0.1), np.True_, ""]
)
def test_numbers(value):
    assert values.as_number(value) == in_a_file(value, "number")


@pytest.mark.parametrize(
    "value",
    [
        *(1772445600, 1772445600.25, 1772445600123, 1772445600123456, 1772445600123456789, "1772445600"),
        *("2026-03-02T10:00:00Z", "2026-03-02 10:00:00.5+05:30", "2026-03-02 10:00:00 UTC", "2026-03-02"),
        *("2026-03-02 10:00:00 -0500", "2026-03-02 10:00:00 -0500 EST", "20260301T100000Z"),
        *(NOW, NOW.replace(tzinfo=None), NOW.astimezone(timezone(timedelta(hours=-5))), date(2026, 3, 2)),
        *(np.int64(1772445600), Decimal("1772445600.5"), np.datetime64("2026-03-02T10:00:00.123456789")),
    ],
)
def test_times(value):
    assert values.as_instant(value) == values.EPOCH + timedelta(microseconds=in_a_file(value, "time"))


def logged(project, log):
    return read_rows(project.folder.own_rows(log) / "service")


def test_the_logger_writes_what_it_read(project):
    with Logger(project.root) as logger:
        logger.outcome(42.0, Event.HANDOFF, ts=1772445600, value=Decimal("9.5"), sessionId=np.int64(7))
        logger.model_call("turn", ts="2026-03-02T10:00:00Z", input_tokens="12", output_tokens=2.5)
    expected = {"user_id": "42", "event": "handoff", "ts": NOW, "value": 9.5, "session_id": "7", "event_id": None}
    assert logged(project, "outcomes") == [expected]
    (call,) = logged(project, "model_calls")
    assert call["ts"] == NOW
    assert call["input_tokens"] == 12
    assert call["output_tokens"] == 2.5


@pytest.mark.parametrize("columns", [{"ts": "soon"}, {"ts": 5}, {"value": "many"}])
def test_a_value_that_cannot_be_read_is_counted_and_named(project, caplog, columns):
    with Logger(project.root) as logger:
        logger.outcome("a", "purchase", **columns)
        logger.outcome("b", "purchase")
    assert logger.dropped == 1
    assert [row["user_id"] for row in logged(project, "outcomes")] == ["b"]
    assert f"given as {next(iter(columns))} in outcomes" in caplog.text


def test_a_near_miss_is_warned_of_once(project, caplog):
    with Logger(project.root) as logger:
        for _ in range(2):
            logger.model_call("turn", prompt_tokens=5, ouput_tokens=1, region="eu")
        logger.model_call("turn", model="flash", model_version="flash-001")
    assert sorted(message.split()[-1] for message in caplog.messages) == ["input_tokens.", "output_tokens."]
