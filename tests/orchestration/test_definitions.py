"""The graph that workspace.yaml loads."""

import importlib
from datetime import UTC, datetime
from pathlib import Path

import dagster as dg
import pytest
import yaml

from helpers.dagster_runs import execute
from helpers.projects import Project
from helpers.scenarios import Scenario

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def lopsided(tmp_path_factory):
    s = Scenario("lopsided")
    s.design(arms={"control": 9, "treatment": 1})
    s.clear_win()
    project = s.write(Project(tmp_path_factory.mktemp("graph")))
    project.share_parsed_models()
    return project


@pytest.fixture
def definitions(lopsided, monkeypatch):
    monkeypatch.setenv("LIFTGATE_PROJECT", str(lopsided.root))
    (location,) = yaml.safe_load((ROOT / "workspace.yaml").read_text())["load_from"]
    return importlib.import_module(location["python_module"]["module_name"]).definitions()


def test_every_dbt_model_is_an_asset_between_the_logs_and_the_published_file(definitions):
    graph = definitions.resolve_asset_graph()
    upstream = dg.AssetSelection.assets("reports").upstream().resolve(graph)
    models = {dg.AssetKey(path.stem) for path in (ROOT / "dbt_project/models").rglob("*.sql")}
    assert models | {dg.AssetKey(["raw", "outcomes"])} < upstream == set(graph.get_all_asset_keys())


def test_every_asset_is_partitioned_by_day_and_backfills_as_one_run(definitions):
    for asset in definitions.assets:
        keys = asset.partitions_def.get_partition_keys()
        assert (keys[0], keys[-1]) == ("2026-03-02", str(datetime.now(UTC).date()))
        assert asset.backfill_policy == dg.BackfillPolicy.single_run()


@pytest.fixture(scope="module")
def first_run(lopsided):
    return execute(lopsided.folder)


def checks_of(result):
    return {check.check_name: check.passed for check in result.get_asset_check_evaluations()}


def metadata_of(result):
    events = result.get_asset_materialization_events()
    return {event.asset_key.path[-1]: event.materialization.metadata for event in events}


def test_a_run_reports_its_checks(first_run):
    passed = checks_of(first_run)
    assert {name for name, ok in passed.items() if not ok} == {"srm"}
    assert {"crossover", "designs_are_valid", "experiments_are_decided", "enrolment_follows_the_start"} < passed.keys()


def test_a_health_check_that_did_not_run_has_no_result(first_run):
    assert not {"novelty", "unscored_trials"} & checks_of(first_run).keys()


def test_a_run_reports_row_counts_and_the_decision_table(first_run):
    metadata = metadata_of(first_run)
    assert [metadata[name]["dagster/row_count"].value for name in ("exposures", "fct_sessions")] == [400, 400]
    assert "| lopsided | treatment | 2026-03-03 | invalid |" in metadata["decisions"]["decisions"].value


def test_a_run_with_nothing_new_decides_nothing_and_claims_no_dbt_test(first_run, lopsided):
    again = execute(lopsided.folder)
    assert metadata_of(again)["decisions"]["decided_again"].value == ""
    assert "enrolment_follows_the_start" not in checks_of(again)
    assert checks_of(again)["srm"] is False


def test_a_backfill_counts_its_days_again_in_one_run(first_run, lopsided):
    days = {"dagster/asset_partition_range_start": "2026-03-02", "dagster/asset_partition_range_end": "2026-03-03"}
    backfill = execute(lopsided.folder, days)
    assert "skipped" not in metadata_of(backfill)["fct_sessions"]
    assert "lopsided" in metadata_of(backfill)["decisions"]["decided_again"].value


def test_the_schedule_asks_for_todays_partition(definitions):
    now = datetime.now(UTC)
    context = dg.build_schedule_context(scheduled_execution_time=now, repository_def=definitions.get_repository_def())
    (request,) = definitions.resolve_schedule_def("daily").evaluate_tick(context).run_requests
    assert request.partition_key == str(now.date())
