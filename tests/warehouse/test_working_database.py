from contextlib import closing

import pytest

from liftgate.design.project import load_project
from liftgate.warehouse.working import WorkingDatabase, scalar

ROWS = 500_000


def run(project, query):
    with closing(WorkingDatabase(load_project(project.folder))) as database, database.connect() as connection:
        return scalar(connection, query)


@pytest.mark.parametrize(("one_in", "stored"), [(2, ROWS // 2), (10, ROWS)])
def test_deleted_rows_give_up_their_room_once_they_are_many(project, one_in, stored):
    project.write("experiments/t.yaml", "kind: online")
    run(project, f"create table numbers as from range({ROWS})")
    run(project, f"delete from numbers where range % {one_in} = 0")
    run(project, "insert into numbers values (0)")
    size = run(project, "select estimated_size from duckdb_tables() where table_name = 'numbers'")
    assert size == pytest.approx(stored, rel=0.1)
