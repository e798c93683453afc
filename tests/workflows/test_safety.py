"""Analysts, other runs, kills and full disks."""

import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import partial

import pytest
from filelock import FileLock

from helpers.projects import Project, assert_same_tables
from helpers.scenarios import Scenario
from liftgate.cli.main import main

pytestmark = pytest.mark.end_to_end

ANALYST = """
import duckdb, sys
connection = duckdb.connect(sys.argv[1])
for line in sys.stdin:
    print(connection.execute(line).fetchall(), flush=True)
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    s = Scenario("t")
    s.design()
    s.clear_win()
    project = s.write(Project(tmp_path_factory.mktemp("safety"))).run()
    project.scenario, project.users = s, 200
    return project


def add_a_user(project):
    """Returns how many users the control then has."""
    project.users += 1
    row = project.scenario.logs["exposures"][0] | {"user_id": f"new-{project.users}", "invocation_id": None}
    project.write(f"logs/exposures/{project.users}.parquet", [row])
    return project.users


@contextmanager
def analyst(project):
    command = [sys.executable, "-c", ANALYST, project.folder.published]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as process:

        def ask(query):
            print(query, file=process.stdin)
            return process.stdout.readline().strip()

        yield ask
        process.kill()


def test_an_analyst_with_a_write_lock_blocks_nothing_and_sees_no_half_run(site):
    units = "select control_units from latest_decisions"
    with analyst(site) as ask:
        seen = ask(units)
        ask("create table mine as select 1")
        assert site.command("gate", "t").code == 0
        expected = add_a_user(site)
        site.run()
        assert ask(units) == seen == f"[({expected - 1},)]"
        assert site.decision("t").control_units == expected
        # This write-ahead log belongs to the old file, and is left behind when the analyst is killed.
        ask("delete from latest_decisions")
    assert site.command("sql", units, "--format", "csv").out == f"control_units\n{expected}\n"


def test_the_published_file_has_the_format_of_duckdb_1_0(site):
    assert int.from_bytes(site.folder.published.read_bytes()[12:20], "little") == 64


def test_a_second_run_waits_for_the_first(site):
    expected = add_a_user(site)
    command = [sys.executable, "-m", "liftgate", "run", "--project", site.root]
    with FileLock(site.folder.lock) as lock, subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as second:
        assert any("Waiting for another run" in line for line in second.stderr)
        assert site.decision("t").control_units < expected
        lock.release()
        errors = second.stderr.read()
    # Only a process of its own shows this, because pytest catches what libraries log.
    assert "dagster" not in errors
    assert second.returncode == 0
    assert site.decision("t").control_units == expected


def run_in_child(project, prepare):
    """Forked, so that the child need not import Dagster and dbt again. Returns its exit code, or minus its signal."""
    if not (child := os.fork()):
        code = 99
        try:
            prepare()
            main(["run", "--project", str(project.root)])
        except SystemExit as exit_:
            code = exit_.code or 0
        finally:
            os._exit(code)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_runs_killed_at_each_step_leave_the_published_file_and_the_next_run_right(site, monkeypatch):
    def dying_at(step):
        @contextmanager
        def progress():
            yield lambda _, name: name == step and die()

        return lambda: monkeypatch.setattr("liftgate.cli.run.showing_progress", progress)

    def dying_in(function):
        return lambda: monkeypatch.setattr(f"liftgate.{function}", die)

    published = site.folder.published.read_bytes()
    for prepare in (
        dying_in("warehouse.sync.require_columns"),
        dying_at("fct_sessions"),
        dying_in("warehouse.engines.duck.DuckEngine.finish_build"),
        dying_in("warehouse.publishing.writer.replace_durably"),
    ):
        expected = add_a_user(site)
        assert run_in_child(site, prepare) == -signal.SIGKILL
        assert site.folder.published.read_bytes() == published
    assert site.run().decision("t").control_units == expected
    tables = site.tables()
    next(site.root.glob(".liftgate/warehouse/*/work.duckdb")).write_bytes(b"damaged" * 5000)
    site.folder.published.write_bytes(b"damaged")
    assert_same_tables(site.run().tables(), tables)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_full_disk_stops_a_run_cleanly(site, capfd):
    published = site.folder.published.read_bytes()
    for room in (1_000, 400_000):
        expected = add_a_user(site)
        assert run_in_child(site, partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room, room))) == 2
        errors = capfd.readouterr().err
        assert "disk space" in errors
        assert "Traceback" not in errors
        assert site.folder.published.read_bytes() == published
    assert site.run().decision("t").control_units == expected
