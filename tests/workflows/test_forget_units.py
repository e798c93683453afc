"""Forgetting an account, and a user's transcripts."""

from contextlib import closing

import pyarrow.parquet as pq
import pytest

from helpers.scenarios import Scenario
from liftgate.design.project import load_project
from liftgate.errors import LiftgateError
from liftgate.progress import silently
from liftgate.warehouse.engines.choice import engine_of
from liftgate.warehouse.privacy.erasing import forgetting
from liftgate.warehouse.sync import sync_log
from liftgate.workflows.erasure import erase

ACME = "t-acme"


def write(project, *, namesake, **settings):
    """Each row says whether it goes with the account."""
    s = Scenario("t")
    s.design(unit="account_id")

    def turn(user, account, session, fate):
        id_ = s.turn(user, "control", session=session, account_id=account, fate=fate, call={"fate": fate})
        row = {"invocation_id": id_, "ts": s.at(1), "fate": fate}
        s.logs["scores"].append(row | {"grader": "judge", "score": 1})
        s.logs["transcripts"].append(row | {"input": f"I work with {ACME}."})
        s.outcome(user, "handoff", session=session, fate=fate)
        return id_

    first = turn("ann", ACME, "s1", "goes")
    s.turn("ann", None, session="s1", latency_ms=None, invocation_id=first, fate="goes")
    s.outcome("ann", "purchase", session=None, fate="goes")
    turn("both", ACME, "s2", "goes")
    turn("both", "other", "s3", "stays")
    s.outcome("both", "purchase", session=None, fate="stays")
    s.outcome("both", "refund", session=None, account_id=ACME, fate="goes")
    if settings:
        s.outcome("signed-in", "purchase", session="s1", fate="goes")
    else:
        turn("cid", "other", "s1", "stays")
    if namesake:
        turn("acme", "other", "s4", "stays")
    s.write(project, **settings)
    return s


def forget(project, id_, unit=None):
    loaded = load_project(project.folder)
    return erase(loaded, lambda: forgetting(loaded, id_, (), unit), lambda _: None, silently)[1]


def rows_of(project, log):
    return pq.read_table(project.root / f"logs/{log}/t.parquet").to_pylist()


def assert_only_the_account_went(project, s):
    for log, rows in s.logs.items():
        assert [row["fate"] for row in rows_of(project, log)] == [row["fate"] for row in rows if row["fate"] == "stays"]


def ingested(project, log):
    with closing(engine_of(load_project(project.folder))) as engine:
        return sync_log(engine, log).rows


def test_an_account_goes_and_the_user_with_its_id_stays(project):
    s = write(project, namesake=True)
    (warning,) = forget(project, ACME, "Account ID")
    assert "outcomes of 1 user were kept" in warning
    assert_only_the_account_went(project, s)
    assert all(ACME in row["input"] for row in rows_of(project, "transcripts"))
    for log in ("exposures", "transcripts"):
        project.write(f"logs/{log}/late.parquet", s.logs[log])
    # The late exposure that names no account is the user's, who was not forgotten.
    assert [ingested(project, log) for log in ("exposures", "transcripts")] == [7, 6]


@pytest.mark.parametrize("settings", [{}, {"logs": {"outcomes": {"join": "session"}}}])
def test_an_id_that_only_an_account_has_needs_no_option_however_often(project, settings):
    s = write(project, namesake=False, **settings)
    for _ in range(2):
        assert "taken as a value of account_id" in forget(project, ACME)[0]
        assert_only_the_account_went(project, s)
    assert {row["input"] for row in rows_of(project, "transcripts")} == {"I work with [forgotten]."}
    before = ingested(project, "exposures")
    project.write("logs/exposures/new.parquet", [s.logs["exposures"][0] | {"user_id": ACME, "account_id": "other"}])
    assert ingested(project, "exposures") == before + 1


def test_an_id_that_a_user_has_is_the_users_however_often(project):
    s = write(project, namesake=True)
    for _ in range(2):
        assert "--unit account_id" in forget(project, ACME)[0]
        assert [len(rows_of(project, log)) for log in s.logs] == [len(rows) - 1 for rows in s.logs.values()]
        assert ACME in {row["account_id"] for row in rows_of(project, "exposures")}


def test_a_nested_unit_in_json(project):
    s = Scenario("t")
    s.design(unit="org.id")
    s.write(project)
    line = '{"user_id": "%s", "ts": "2026-03-02", "experiment": "t", "arm": "control", "org": {"id": %s}}\n'
    log = project.write("logs/exposures/a.jsonl", line % ("a", 42) + line % ("42", 7) + line % ("b", 42.0))
    forget(project, "42", "org.id")
    assert log.read_text() == line % ("42", 7)


def test_a_column_that_is_no_unit_is_refused(project):
    write(project, namesake=False)
    with pytest.raises(LiftgateError, match="Did you mean account_id"):
        forget(project, ACME, "acount_id")
