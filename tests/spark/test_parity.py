"""Spark publishes what DuckDB does: from nothing, and after files arrive late, change and go."""

import copy
import json
import shutil
from contextlib import closing
from datetime import date

import pytest

from helpers.canaries import write_canary, write_traffic
from helpers.engines import QUICK, assert_same_on_duckdb
from helpers.golden_sets import GoldenSet
from helpers.lanes import Lane
from helpers.projects import Project
from helpers.random_contracts import live_contracts
from helpers.scenarios import PRICES, Scenario
from liftgate.design.project import load_project
from liftgate.simulate import golden_set, shadow_traffic
from liftgate.warehouse.engines.choice import engine_of
from liftgate.warehouse.privacy.erasing import forgetting
from liftgate.warehouse.sync import sync_log

ODD_ARM = "it's \\ ${a} `b`"
WAREHOUSE = "it's here/liftgate"


def odd_text(project):
    """Values that the engines' own SQL would read or order differently."""
    s = Scenario("odd", date(2026, 3, 6))
    cuped = {"columns": ["age"]}
    s.design(arms={"control": 1, ODD_ARM: 1}, dimensions=["plan", "age"], cuped=cuped, salt="\u00e9", srm_alpha=1e-9)
    s.designs["unsalted"] = {key: value for key, value in s.designs["odd"].items() if key != "salt"}
    s.designs["unsalted"]["logged_as"] = "odd"
    for user in range(80):
        arm, age = ("control", ODD_ARM)[user % 2], ["30d", "1_000", "0x1p3", "7", "true", "1e2", None][user % 7]
        for plan in (None, "\u00c9co", "zed")[user % 3 :]:
            s.turn(f"\u00fc{user}", arm, plan=plan, age=age)
        if user % 5 < 2:
            s.outcome(f"\u00fc{user}", "handoff")
    s.write(project)
    project.write("logs/outcomes/untidy [1].csv", "\ufeffUser ID;TS;Event\r\nodd-\u00fc3;2026-03-06 05:00;Handoff\r\n")
    lines = [{"user_id": "odd-\u00fc4", "ts": ts, "event": "handoff"} for ts in (s.at(6).timestamp(), "soon")]
    project.write("logs/outcomes/lines.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    project.write("logs/outcomes/_skipped.csv", "not a log")


def golden_sets(project):
    shadow_logs, _ = shadow_traffic.shadow_logs(1)
    for example, logs in ((golden_set, golden_set.golden_logs(1)), (shadow_traffic, shadow_logs)):
        project.write(f"experiments/{example.NAME}.yaml", example.DESIGN)
        for log, rows in logs.items():
            project.write(f"logs/{log}/{example.NAME}.parquet", rows)
    s = GoldenSet("graded")
    contracts = {"polite": {"output_avoids": "no", "severity": "soft"}, "in_order": {"order": ["search", "pay"]}}
    s.design(grader="judge", trusted_grader="people", contracts=contracts, coverage={"boundaries": {"steps": [0, 3]}})
    for case in range(30):
        for arm in ("v1", "v2"):
            for output in (None, "no", "yes"):
                run = s.trial(arm, case, None, output=output, tools=["search", "pay!"][: case % 3], tokens=case + 1)
                s.grade(run, "judge", (case + len(arm + str(output))) % 2)
                if case % 2:
                    s.grade(run, "people", case % 3 > 0)
    s.write(project)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("parity") / "project")
    odd_text(project)
    golden_sets(project)
    live_contracts(project)
    write_canary(project, "waiting", min_units=10**6, look_every="12h")
    write_traffic(project, "waiting", 0.2, 0, 1)
    lanes = [Lane(project, seed, date(2026, 3, 6)) for seed in range(4)]
    lanes += [Lane(project, seed, date(2026, 3, 6), setup) for seed, setup in ((6, "accounts"), (9, "sessions"))]
    project.write("experiments/lane_6.yaml", lanes[-2].scenario.designs["lane_6"] | {"trusted_grader": "other"})
    for lane in lanes:
        lane.step(0)
    # Hadoop's viewfs stands for any file system that only Spark can read.
    mount = {"spark.hadoop.fs.viewfs.mounttable.far.link./logs": f"file:{project.root}/logs"}
    settings = {
        "prices": PRICES | {"*": {"input": 1, "output": 2}},
        "engine": "spark",
        "spark": {"master": "local[2]", "warehouse": "it's here", "options": QUICK | mount},
        "logs": {"tool_calls": {"path": "viewfs://far/logs/tool_*"}, "scores": {"path": "viewfs://far/logs/scores"}},
    }
    project.write("logs/scores/far [1].csv", "invocation_id,grader,ts,score\ngraded-run-0,judge,2026-03-03,1\n")
    project.write("liftgate.yaml", settings)
    return project.run("--as-of", "2026-03-11"), lanes


def test_a_first_run(world, tmp_path):
    project, _ = world
    tables = assert_same_on_duckdb(project, tmp_path / "twin", "--as-of", "2026-03-11", warehouse=WAREHOUSE)
    assert {row["kind"] for row in tables["decisions"]} == {"online", "offline", "shadow", "canary"}
    assert sum(row["se"] is not None for row in tables["metric_results"]) > 50
    assert all(tables[name] for name in ("data_quality", "segment_results", "grader_results", "contract_results"))
    assert "Spark's warehouse" in project.command("sql", "from user_sums").err
    # The canary's events, which the first run recorded, are new to the second.
    assert "Summing" not in project.command("run", "--as-of", "2026-03-11").err
    assert "Reading the logs" not in project.command("run", "--as-of", "2026-03-11").err


def test_a_bad_file_is_named_and_nothing_is_published(world):
    project, _ = world
    before, broken = project.folder.published.read_bytes(), project.write("logs/exposures/bad.parquet", b"PAR1 cut")
    outcome = project.command("run")
    broken.unlink()
    assert (outcome.code, project.folder.published.read_bytes() == before) == (2, True)
    assert "logs/exposures/bad.parquet: cannot be read" in outcome.err


def test_changes_rewrite_only_their_partitions(world, tmp_path):
    project, lanes = world
    stored = set((project.root / WAREHOUSE).glob("*/*/**/*.parquet"))
    for lane in lanes[1:]:
        lane.settle_before(date(2026, 3, 9))
        for number in range(1, 4):
            lane.step(number)
    design = copy.deepcopy(lanes[0].scenario.designs["lane_0"])
    project.write("experiments/lane_0.yaml", design | {"outcome_window": "12h"})
    assert_same_on_duckdb(project.run(), tmp_path / "twin", warehouse=WAREHOUSE)
    for table in ("raw/exposures", "models/fct_turns"):
        assert any(path.exists() for path in stored if table in str(path))
    assert not all(path.exists() for path in stored if "fct_turns" in str(path))


def test_another_project_cannot_take_the_warehouse(world, tmp_path):
    project, _ = world
    other = Project(shutil.copytree(project.root, tmp_path / "copy", ignore=shutil.ignore_patterns(".liftgate")))
    outcome = other.command("run")
    assert (outcome.code, f"is used by the project in {project.root}" in outcome.err) == (2, True)


def test_a_warehouse_that_lost_files_reads_them_again_and_forgetting_leaves_none(world):
    project, _ = world
    shutil.rmtree(next((project.root / WAREHOUSE / "raw/scores").glob("file_id=*")))
    with closing(engine_of(load_project(project.folder))) as engine:
        scores, trials = sync_log(engine, "scores"), sync_log(engine, "trials")
        assert (scores.files_read, trials.files_read, engine.model_tables()) == (scores.files, 0, [])
        assert engine.rows("select count(*) as scores from raw.scores") == [{"scores": scores.rows}]
    engine_of(load_project(project.folder)).discard()
    assert not (project.root / WAREHOUSE).exists()


def test_rows_are_kept_and_ids_stay_apart_until_a_build_and_remote_turns_are_forgotten(tmp_path):
    project, s = Project(tmp_path / "a [b]"), Scenario("t")
    s.design()
    turn = s.turn("gone", "control")
    mount = {"spark.hadoop.fs.viewfs.mounttable.far.link./logs": f"file:{tmp_path}/far"}
    s.write(
        project, engine="spark", spark={"options": QUICK | mount}, logs={"exposures": {"path": "viewfs://far/logs"}}
    )
    shutil.move(project.root / "logs/exposures", tmp_path / "far")
    assert f"turn:{turn}" in forgetting(load_project(project.folder), "t-gone").to_remember

    def events():
        with closing(engine_of(load_project(project.folder))) as engine:
            return sync_log(engine, "outcomes").files_read, [
                row["event"] for row in engine.rows("select event from raw.outcomes")
            ]

    first = project.write("logs/outcomes/a.csv", "user_id,ts,event\nu,2026-03-02,old\n")
    assert (events(), events()) == ((1, ["old"]), (0, ["old"]))
    first.unlink()
    assert events() == (0, [])
    project.write("logs/outcomes/b.csv", "user_id,ts,event\nu,2026-03-02,new\n")
    assert events() == (1, ["new"])
