"""What Dagster shows of each asset and partition, through a typo, a failed run and a late file."""

from datetime import UTC, datetime, timedelta
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import dagster as dg
import duckdb
import pytest

from helpers.dagster_runs import QUIET
from helpers.projects import Project
from helpers.scenarios import Scenario
from liftgate.orchestration.definitions import build_definitions
from liftgate.orchestration.pages import serve_pages

pytestmark = pytest.mark.end_to_end

TODAY = datetime.now(UTC).date()
START = TODAY - timedelta(6)
DAYS = [str(START + timedelta(index)) for index in range(7)]


class Dagster:
    def __init__(self, project, instance):
        self.project, self.instance = project, instance
        self.definitions = build_definitions(project.folder)
        self.job = self.definitions.resolve_job_def("refresh")

    def run(self, day=DAYS[-1]):
        return self.job.execute_in_process(QUIET, self.instance, partition_key=day, raise_on_error=False)

    def statuses(self, key):
        found = self.instance.get_status_by_partition(key, DAYS, self.job.partitions_def) or {}
        return {day: status.value for day, status in found.items() if status}

    def shown(self, name, day=None):
        records = dg.AssetRecordsFilter(dg.AssetKey(name), asset_partitions=day and [day])
        (record,) = self.instance.fetch_materializations(records, limit=1).records
        return {label: entry.value for label, entry in record.asset_materialization.metadata.items()}

    @property
    def assets(self):
        return self.definitions.resolve_asset_graph().get_all_asset_keys()


@pytest.fixture(scope="module")
def dagster(tmp_path_factory):
    """`t` has results for its first three days, and so has `lopsided`, which fails `srm`."""
    s = Scenario("t", START)
    s.design(days=2)
    s.design(days=2, name="lopsided", logged_as="t", arms={"control": 9, "treatment": 1})
    s.clear_win()
    s.clear_win(day=1)
    project = s.write(Project(tmp_path_factory.mktemp("shown")))
    project.share_parsed_models()
    home = project.write(".liftgate/dagster/dagster.yaml", {"telemetry": {"enabled": False}}).parent
    with dg.DagsterInstance.from_config(str(home)) as instance:
        dagster = Dagster(project, instance)
        assert dagster.run().success
        yield dagster


def test_only_the_models_that_exist_are_materialized(dagster):
    (working,) = dagster.project.root.glob(".liftgate/warehouse/*/work.duckdb")
    with duckdb.connect(working, read_only=True) as connection:
        existing = {name for (name,) in connection.execute("show tables").fetchall()}
    graph = dagster.definitions.resolve_asset_graph()
    models = {node.key.path[-1] for node in graph.asset_nodes if "dbt" in node.kinds}
    shown = {name for name in models if dagster.statuses(dg.AssetKey(name))}
    assert shown == models & existing < models


@pytest.mark.parametrize("key", [["raw", "outcomes"], "plan", "fct_measures", "decisions", "published", "reports"])
def test_a_run_of_today_records_the_earlier_days_that_it_computed(dagster, key):
    assert dagster.statuses(dg.AssetKey(key)) == dict.fromkeys([*DAYS[:3], DAYS[-1]], "MATERIALIZED")


def test_each_day_shows_its_own_decision_and_the_asset_shows_the_newest(dagster):
    assert f"| t | treatment | {DAYS[0]} | collecting |" in dagster.shown("decisions", DAYS[0])["decisions"]
    assert f"| t | treatment | {DAYS[2]} | ship |" in dagster.shown("decisions")["decisions"]


def test_each_page_has_a_link(dagster):
    pages = {f"reports/{path.name}": path.as_uri() for path in dagster.project.folder.reports.glob("*.html")}
    assert len(pages) == 3
    assert pages.items() < dagster.shown("reports").items()
    assert pages.items() < dagster.shown("decisions").items()


def test_a_recovery_clears_a_failed_day_and_corrects_the_days_that_a_late_file_changed(dagster):
    bad = dagster.project.write("logs/outcomes/bad.parquet", b"PAR1 cut short")
    assert not dagster.run(DAYS[4]).success
    assert dagster.statuses(dg.AssetKey("published"))[DAYS[4]] == "FAILED"
    bad.unlink()
    late = Scenario("t", START)
    for number in range(200):
        late.outcome(f"treatment-0-{number}", "handoff")
    dagster.project.write("logs/outcomes/late.parquet", late.logs["outcomes"])
    assert dagster.run().success
    assert {status for key in dagster.assets for status in dagster.statuses(key).values()} == {"MATERIALIZED"}
    assert f"| t | treatment | {DAYS[2]} | reject |" in dagster.shown("decisions", DAYS[2])["decisions"]


def test_a_design_with_a_typo_keeps_its_last_result_beside_its_problem(dagster):
    design = dagster.project.root / "experiments/lopsided.yaml"
    design.write_text(design.read_text() + "primry: m\n")
    # The run of a past day must not show a later day's decision either.
    checks = {check.check_name: check for check in dagster.run(DAYS[1]).get_asset_check_evaluations()}
    assert not checks["srm"].passed
    assert not checks["experiments_are_decided"].passed
    assert "primry" in checks["srm"].metadata["experiments"].value
    table = dagster.shown("decisions", DAYS[1])["decisions"]
    assert f"| lopsided | treatment | {DAYS[1]} | invalid |" in table
    assert "primry" in table
    assert f"| treatment | {DAYS[2]} |" not in table


def test_only_the_pages_are_served_and_only_under_this_machines_name(project):
    project.write("reports/a b.html", "page")
    project.write("liftgate.yaml", "{}")
    address = serve_pages(project.folder, "127.0.0.1", project.root / "port")
    with urlopen(f"{address}/a%20b.html") as response:
        assert response.read() == b"page"
    for request, code in (
        (Request(f"{address}/../liftgate.yaml"), 404),
        (Request(f"{address}/a%20b.html", headers={"Host": "other.example"}), 403),
    ):
        with pytest.raises(HTTPError, match=str(code)) as refusal:
            urlopen(request)
        refusal.value.close()
