import json
import re
import shutil
from contextlib import closing
from pathlib import Path
from random import Random

import pytest

from helpers.golden_sets import GoldenSet
from helpers.projects import Project, assert_same_tables
from helpers.random_logs import fill_at_random
from helpers.scenarios import Scenario
from liftgate.design.project import load_project
from liftgate.warehouse import dbt_command
from liftgate.warehouse.dbt_runner import DbtProject
from liftgate.warehouse.engines.choice import engine_of
from liftgate.warehouse.working import DBT_PROJECT

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A project whose logs came in two runs, so that its tables were built in parts."""
    project, s, g = Project(tmp_path_factory.mktemp("built")), Scenario("live"), GoldenSet("golden")
    fill_at_random(s, Random(1))
    s.designs["live"] |= {"dimensions": ["tenure"], "contracts": {"brief": {"max_steps": 1, "severity": "soft"}}}
    g.design()
    g.trials("v1", [1, 0, 1], tools=["search"])
    g.trials("v2", [1, 1, 1], tokens=100)
    later = {log: [row for row in rows if row["ts"] >= s.at(110)] for log, rows in s.logs.items()}
    s.logs = {log: [row for row in rows if row["ts"] < s.at(110)] for log, rows in s.logs.items()}
    g.write(s.write(project)).run("--as-of", s.day(4))
    for log, rows in later.items():
        project.write(f"logs/{log}/later.parquet", rows)
    with pytest.MonkeyPatch.context() as patch:
        # Meant for the user's own dbt projects. If it applied here, the later rows would be lost.
        patch.setenv("DBT_EMPTY", "true")
        project.run()
    # The first dbt command builds for the published day. The copies then start from there.
    assert project.command("dbt", "ls", "-s", "turns").code == 0
    return project


@pytest.fixture
def copy(built, tmp_path):
    return Project(shutil.copytree(built.root, tmp_path / "copy"))


def model_rows(project):
    with closing(engine_of(load_project(project.folder))) as engine:
        return {name: engine.rows(f"from {name} order by all") for name in engine.model_tables()}


def nearly(value):
    """Floats are added up in no fixed order, so their last digits may differ."""
    if isinstance(value, dict):
        return {name: nearly(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(nearly, value))
    return pytest.approx(value, rel=1e-9, abs=1e-9) if isinstance(value, float) else value


def test_a_plain_build_passes_every_unit_test_and_changes_no_row(copy):
    before, files = model_rows(copy), set(DBT_PROJECT.rglob("*"))
    outcome = copy.command("dbt", "build")
    assert outcome.code == 0, outcome.out
    assert "ERROR=0 SKIP=0" in outcome.out
    unit_tests = {one["name"] for one in DbtProject(copy.folder).manifest()["unit_tests"].values()}
    assert len(unit_tests) >= 4
    assert set(re.findall(r"PASS \w+::(\w+)", outcome.out)) == unit_tests
    assert model_rows(copy) == nearly(before)
    assert set(DBT_PROJECT.rglob("*")) == files
    assert copy.command("sql", "from sessions").code == 0


def test_a_full_refresh_gives_the_rows_that_incremental_runs_gave(copy):
    before = model_rows(copy)
    assert all(before[name] for name in ("fct_turns", "fct_measures", "fct_user_totals", "fct_values"))
    # If every table stays the same, each was refreshed from unchanged inputs, as it would be alone.
    assert copy.command("dbt", "run", "--full-refresh").code == 0
    assert model_rows(copy) == nearly(before)


def test_a_full_refresh_of_one_model_leaves_no_rebuild_to_do(copy):
    before = model_rows(copy)
    outcome = copy.command("dbt", "run", "--full-refresh", "-s", "fct_measures")
    assert "PASS=1 " in outcome.out
    assert "build them all again" not in outcome.err
    assert model_rows(copy) == nearly(before)


def test_a_run_after_empty_models_publishes_the_right_rows(built, copy):
    outcome = copy.command("dbt", "run", "--full-refresh", "--empty", "-s", "fct_user_totals")
    assert "build them all again" in outcome.err
    assert model_rows(copy)["fct_user_totals"] == []
    assert_same_tables(copy.run().tables(), built.tables())


def test_a_command_that_is_cut_short_leaves_the_models_to_be_rebuilt(copy, monkeypatch):
    def stop(*_):
        raise OSError("stopped")

    monkeypatch.setattr(dbt_command, "_invoke", stop)
    assert copy.command("dbt", "run").code == 2
    with closing(engine_of(load_project(copy.folder))) as engine:
        assert engine.rows("from state.steps where step = 'layout'") == []


def test_an_inline_query_can_read(copy):
    query = "select count(*) as users from {{ ref('fct_user_totals') }}"
    outcome = copy.command("dbt", "show", "-q", "--inline", query, "--output", "json")
    assert json.loads(outcome.out)["show"] == [{"users": len(copy.rows("user_sums"))}]


def test_the_query_behind_the_sums_has_named_columns(copy):
    query = copy.command("dbt", "compile", "-s", "fct_measures").out
    assert "as sessions_without_handoff_or_unanswered_turn" in query
    assert "as cost_usd" in query


def test_an_operation_cannot_write(copy):
    outcome = copy.command("dbt", "run-operation", "run_query", "--args", "{sql: delete from raw.outcomes}")
    assert outcome.code == 1
    assert "read-only" in outcome.out


def test_the_docs_are_one_page_under_the_projects_state(copy):
    page = Path(copy.command("dbt", "docs", "generate").err.split("browser: ")[1].strip())
    assert page.is_relative_to(copy.folder.state)
    assert "model.liftgate.sessions" in page.read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["biuld"], "biuld"),
        (["run", "--nonsense"], "--nonsense"),
        (["clean"], "own files"),
        (["docs", "serve"], "docs generate"),
        (["run", "--target-path=elsewhere"], "--target-path"),
        (["run", "--vars", "[1"], "YAML mapping"),
    ],
)
def test_a_mistake_is_named(built, arguments, cause):
    outcome = built.command("dbt", *arguments)
    assert outcome.code == 2
    assert cause in outcome.err


@pytest.mark.parametrize("options", [["--sample=3 days"], ["--vars", "{stale_days: []}"], ["--empty"], ["--defer"]])
def test_an_option_that_may_change_rows_is_not_plain(options):
    assert not dbt_command.DbtCommand.parse(["run", *options]).is_plain


def test_dbt_does_not_walk_the_stack_for_its_flags(project, monkeypatch):
    """It did so more often with each run in a process."""
    walks = []
    monkeypatch.setattr("inspect.stack", lambda *_: walks.append(1) or [])
    s = Scenario("t")
    s.design()
    s.turn("ann", "control")
    assert s.write(project).run().rows("decisions")
    assert walks == []
