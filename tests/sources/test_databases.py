"""Logs from a real PostgreSQL, and from SQLite."""

import sqlite3
from contextlib import closing

import pytest

from helpers.servers import PASSWORD, execute
from helpers.traces import configure, copied, copies, copy_sources
from liftgate.errors import LiftgateError

pytestmark = pytest.mark.slow
ID = "0b9e5c1e-58a4-4a38-9f0c-2f3a1d6c7e81"


def reading(project, monkeypatch, url, query, **more):
    monkeypatch.setenv("TICKETS_DB", url)
    configure(project, logs={"outcomes": {"database": {"url_env": "TICKETS_DB", "query": query}} | more})


def test_late_changed_and_deleted_rows_are_picked_up_a_day_at_a_time(project, monkeypatch, database_url):
    execute(
        database_url,
        "create table orders (customer uuid, created timestamptz, kind text, amount numeric)",
        f"insert into orders select '{ID}', date '2026-03-01' + n, 'paid', n + 0.5 from generate_series(1, 4) n",
    )
    query = (
        "select customer as user_id, created, kind as event, amount as value from orders where kind like 'p%' -- ours"
    )
    reading(project, monkeypatch, database_url, query, columns={"ts": "created"})
    copy_sources(project)
    before = copies(project, "outcomes")
    execute(
        database_url,
        "update orders set amount = 9 where amount = 2.5",
        "delete from orders where amount = 3.5",
        f"insert into orders values ('{ID}', '2026-02-01', 'paid', 7), ('{ID}', null, 'paid', 8)",
    )
    copy_sources(project)
    assert copied(project, "outcomes", "user_id", "value") == [(ID, one) for one in ("1.5", "4.5", "7", "8", "9")]
    assert [file in copies(project, "outcomes") for file in before] == [True, False, False, True]
    assert not any(PASSWORD.encode() in path.read_bytes() for path in project.root.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("password", "query", "cause"),
    [
        ("Wrong-Quokka", "select 1", "authentication failed"),
        ("Quokka%zz", "select 1", "percent-encoded"),
        (PASSWORD, "select * from tikets", "tikets"),
    ],
)
def test_a_failure_names_its_cause_and_no_secret(project, monkeypatch, database_url, password, query, cause):
    reading(project, monkeypatch, database_url.replace(PASSWORD, password), query)
    with pytest.raises(LiftgateError, match=cause) as failure:
        copy_sources(project)
    assert "Quokka" not in str(failure.value)


def test_sqlite(project, monkeypatch):
    reading(project, monkeypatch, "sqlite:///tickets.db", "select * from tickets;")
    with pytest.raises(LiftgateError, match="cannot be read"):
        copy_sources(project)
    with closing(sqlite3.connect(project.root / "tickets.db", isolation_level=None)) as database:
        database.execute("create table tickets (user_id, ts, event, value)")
        database.executemany("insert into tickets values ('u', '2026-03-02', 'paid', ?)", [[None]] * 1100 + [[1.5]])
        copy_sources(project)
        database.execute("update tickets set value = 2.5 where value = 1.5")
    copy_sources(project)
    assert set(copied(project, "outcomes", "value")) == {(None,), (2.5,)}
