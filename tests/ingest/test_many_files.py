"""However a log is split into files and batches, it gives the same rows, and each file is read once."""

import os
from datetime import UTC, datetime

import pytest

from liftgate.design.project import load_project
from liftgate.errors import LiftgateError
from liftgate.ingest import readers
from liftgate.warehouse.engines import duck
from liftgate.warehouse.engines.choice import engine_of
from liftgate.warehouse.requirements import require_own_invocations
from liftgate.warehouse.sync import sync_log

TS = datetime(2026, 3, 2, tzinfo=UTC)


@pytest.fixture
def engine(project):
    project.write("experiments/t.yaml", "kind: online")
    engine = engine_of(load_project(project.folder))
    yield engine
    engine.close()


def write_outcomes(project, number):
    """Each file shares a user with the next, and takes its event from its folder."""
    rows = [{"user_id": f"u{user}", "ts": TS, "value": number} for user in (number, number + 1)]
    return project.write(f"logs/outcomes/event=e{number % 2}/{number}.parquet", rows)


def outcomes(engine):
    rows = engine.rows("""
        select label, user_id, event, value
        from raw.outcomes join raw.users using (user_key) join state.files using (file_id)
    """)
    return sorted(tuple(row.values()) for row in rows)


def expected(numbers):
    return sorted(
        (f"logs/outcomes/event=e{n % 2}/{n}.parquet", f"u{user}", f"e{n % 2}", n)
        for n in numbers
        for user in (n, n + 1)
    )


@pytest.mark.parametrize("limits", [{}, {"BATCH_FILES": 3}, {"BATCH_BYTES": 1}, {"SMALL_FILE_BYTES": 0}], ids=str)
def test_batches_of_any_size_give_each_row_its_file_and_each_user_one_key(project, engine, monkeypatch, limits):
    for name, limit in limits.items():
        monkeypatch.setattr(readers, name, limit)
    for number in range(7):
        write_outcomes(project, number)
    sync_log(engine, "outcomes")
    assert outcomes(engine) == expected(range(7))
    assert engine.rows("select count(*) as users from raw.users") == [{"users": 8}]


def test_only_new_and_changed_files_are_opened(project, engine, monkeypatch):
    paths = [write_outcomes(project, number) for number in range(4)]
    sync_log(engine, "outcomes")
    paths[0].unlink()
    os.utime(paths[1], (0, 0))
    write_outcomes(project, 4)
    synced = sync_log(engine, "outcomes")
    assert synced.files_read == 1
    assert synced.files_removed == 1
    assert outcomes(engine) == expected(range(1, 5))

    monkeypatch.setattr(engine, "checksum", lambda file: pytest.fail(f"{file.label} was opened"))
    assert sync_log(engine, "outcomes").files == 4


def test_a_shared_invocation_id_is_found_when_only_some_rows_are_counted(project, engine, monkeypatch):
    monkeypatch.setattr(duck, "COUNTED_ROWS", 50)
    turns = [{"user_id": f"u{n}", "invocation_id": "turn-1" if n >= 800 else f"i{n}", "ts": TS} for n in range(1000)]
    project.write("logs/exposures/experiment=t/arm=a/a.parquet", turns)
    project.write("logs/model_calls/a.parquet", [{"invocation_id": f"i{n}", "ts": TS} for n in range(800)])
    project.write("logs/model_calls/b.parquet", [{"invocation_id": "turn-1", "ts": TS}])
    for log in ("exposures", "model_calls"):
        sync_log(engine, log)
    with engine.connect() as connection, pytest.raises(LiftgateError, match="is in 200 sessions"):
        require_own_invocations(engine, connection, 0)
