"""Whatever order files arrive in, and whatever happens to them, the result equals a rebuild from nothing."""

import copy
import shutil
from collections import Counter
from datetime import date
from types import SimpleNamespace

import duckdb
import pytest

from helpers.lanes import Lane
from helpers.projects import Project, assert_same_tables
from helpers.random_measures import SETUPS
from helpers.scenarios import PRICES, Scenario
from liftgate.warehouse.dbt_runner import DbtProject
from liftgate.warehouse.engines.duck import DuckEngine
from liftgate.warehouse.working import stored_format

pytestmark = pytest.mark.slow

LANES = 18
STEPS = 4
# The first build and the last take a few days and a few experiments at a time. All others take one pass.
BATCHED_STEPS = (0, STEPS - 1)


def rebuilt(project, root, *arguments):
    shutil.copytree(project.root, root, ignore=shutil.ignore_patterns(".liftgate", "liftgate.duckdb"))
    return Project(root).run(*arguments).tables()


@pytest.fixture
def passes(monkeypatch):
    """The command and the stale days of each call of dbt."""
    seen, run = [], DbtProject.run

    def watched(models, engine, variables, on_start, command):
        seen.append(SimpleNamespace(command=command, stale_days=variables["stale_days"]))
        return run(models, engine, variables, on_start, command)

    monkeypatch.setattr(DbtProject, "run", watched)
    return seen


@pytest.mark.end_to_end
def test_random_arrivals_equal_a_rebuild(project, tmp_path, monkeypatch, passes):
    lanes = [Lane(project, seed, date(2026, 3, 6)) for seed in range(LANES)]
    prices = PRICES | {"*": {"input": 1, "output": 2}}
    project.write("liftgate.yaml", {"prices": prices})
    for number in range(STEPS):
        for lane in lanes:
            lane.step(number)
        if number == 2:
            design = copy.deepcopy(lanes[0].scenario.designs[lanes[0].scenario.name])
            design["metrics"]["more"] = {"numerator": {"sum": "handoff"}, "denominator": "turns", "better": "lower"}
            project.write(f"experiments/{lanes[0].scenario.name}.yaml", design | {"outcome_window": "12h"})
        as_of = ("--as-of", date(2026, 3, [9, 11, 11, 20][number]))
        passes.clear()
        with monkeypatch.context() as patch:
            if number in BATCHED_STEPS:
                patch.setattr(DuckEngine, "exposures_in_a_batch", 2200)
                patch.setattr("liftgate.warehouse.passes.ANALYSED_PER_JOINED", 2)
            tables = project.run(*as_of).tables()
        if number in BATCHED_STEPS:
            day_batches = sum("--select" in one.command and "tag:scopes" in one.command for one in passes)
            assert day_batches > 1
            assert len(passes) - day_batches > 1
        # Sessions that are still open are summed already, and must not show.
        users = Counter((row["experiment"], row["arm"]) for row in tables["user_sums"])
        for row in tables["latest_decisions"]:
            assert users[row["experiment"], row["arm"]] == row["treatment_units"]
        if number:
            assert_same_tables(tables, rebuilt(project, tmp_path / str(number), *as_of))
    assert sum(row["se"] is not None for row in tables["metric_results"]) > 300


@pytest.mark.end_to_end
def test_measures_that_are_built_day_by_day_equal_a_rebuild(project, tmp_path, monkeypatch, passes):
    lanes = [Lane(project, 3 * number, date(2026, 3, 6), setup) for number, setup in enumerate(SETUPS)]
    project.write("liftgate.yaml", {"prices": PRICES | {"*": {"input": 1, "output": 2}}})
    for day in (9, 11, 12, 13):
        for lane in lanes:
            lane.deliver(sum(name.rpartition("/")[2] < f"2026-03-{day + 1:02}" for name in lane.waiting))
        with monkeypatch.context() as patch:
            if day == 9:
                patch.setattr(DuckEngine, "exposures_in_a_batch", 300)
                patch.setattr("liftgate.warehouse.passes.ANALYSED_PER_JOINED", 10)
            project.run("--as-of", date(2026, 3, day))
    assert min(one["first"] for one in passes[-1].stale_days if one["first"] is not None) >= 0
    # Weeks later, scores arrive for the test's turns.
    for lane in lanes:
        lane.deliver(len(lane.waiting))
    tables = project.run().tables()
    assert_same_tables(tables, rebuilt(project, tmp_path / "twin"))
    assert sum(row["se"] is not None for row in tables["metric_results"]) > 150


@pytest.mark.end_to_end
def test_a_test_that_is_too_large_to_sum_at_once_is_summed_a_few_days_at_a_time(project, tmp_path, monkeypatch, passes):
    lane = Lane(project, 0, date(2026, 3, 6), "users")
    project.write("liftgate.yaml", {"prices": PRICES | {"*": {"input": 1, "output": 2}}})
    for day in (9, 20):
        lane.deliver(sum(name.rpartition("/")[2] < f"2026-03-{day + 1:02}" for name in lane.waiting))
        passes.clear()
        with monkeypatch.context() as patch:
            patch.setattr("liftgate.warehouse.passes.ANALYSED_PER_JOINED", 1)
            patch.setattr(DuckEngine, "exposures_in_a_batch", 15)
            tables = project.run("--as-of", date(2026, 3, day)).tables()
        last_days = [one.stale_days[0]["last"] for one in passes if one.command[1:3] == ("--select", "tag:measures")]
        assert len(last_days) > 1
        # History cannot be divided, so one that fills a pass shares it with no day of the test.
        assert (last_days[0] == -1) == (day == 9)
    assert_same_tables(tables, rebuilt(project, tmp_path / "twin", "--as-of", date(2026, 3, 20)))
    assert sum(row["se"] is not None for row in tables["metric_results"]) > 20


def test_a_late_trigger_brings_in_the_sessions_earlier_rows(project):
    s = Scenario("t")
    s.design(days=6, outcome_window="96h", trigger="topic = 'billing'")
    s.clear_win(20, topic="billing")
    s.turn("ann", "treatment", 1, topic="other")
    s.outcome("ann", "handoff", 2)
    s.write(project).run()
    trigger = s.logs["exposures"][-1] | {"ts": s.at(80), "invocation_id": "later", "topic": "billing"}
    project.write("logs/exposures/later.parquet", [trigger])
    (ann,) = project.run().rows("user_sums", user_id="t-ann")
    assert (ann.sessions, ann.sessions_without_handoff) == (1, 0)


def working(project, query):
    with duckdb.connect(project.root / ".liftgate/warehouse" / stored_format() / "work.duckdb", read_only=True) as work:
        return work.execute(query).fetchall()


def test_only_what_a_change_touches_is_redone(project, passes):
    s = Scenario("t")
    s.design(days=8, others={"cost": {"numerator": "cost_usd", "denominator": "turns", "better": "lower"}})
    for day in range(9):
        s.clear_win(100, day)
    s.turn("control-0-0", "control", 24 * 5, "later")
    lost = [row for row in s.logs["outcomes"] if row["ts"].date() in (s.day(3), s.day(4))]
    s.logs["outcomes"] = [row for row in s.logs["outcomes"] if row not in lost]
    s.write(project).run()
    assert project.check("t", "log_gaps").status == "hold"
    assert project.decision("t").decision == "inconclusive"

    project.write("logs/outcomes/late.parquet", lost)
    project.run()
    assert project.check("t", "log_gaps").status == "pass"
    assert project.decision("t").decision == "ship"

    # One outcome for one of a user's two sessions, and a file that is saved again unchanged.
    before, file_ids = project.rows("metric_results", metric="m"), working(project, "select file_id from state.files")
    project.write(
        "logs/outcomes/later.parquet", [lost[0] | {"user_id": "t-control-0-0", "session_id": "later", "ts": s.at(121)}]
    )
    project.write("logs/outcomes/late.parquet", lost)
    passes.clear()
    after = project.run().rows("metric_results", metric="m")
    assert set(file_ids) < set(working(project, "select file_id from state.files"))
    # The outcome is in the first hours of day 5, so the sessions of day 4 were the first that it could reach.
    assert [{(days["first"], days["last"]) for days in one.stale_days} for one in passes] == [{(4, None)}]
    assert [old.diff != new.diff for old, new in zip(before, after, strict=True)] == [False] * 6 + [True] * 3

    assert "Reading the logs" not in project.command("run").err

    cost = project.metric("t", "cost").control_value
    project.write("liftgate.yaml", {"prices": {"flash": {"input": 0.6, "output": 5}}})
    assert [row.control_value for row in project.run().rows("metric_results", metric="cost")[1:]] == pytest.approx(
        [2 * cost] * 8
    )
