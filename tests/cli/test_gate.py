"""Whatever the gate cannot verify is exit 2."""

import shutil

import duckdb
import pyarrow.parquet as pq
import pytest
import yaml

from helpers.golden_sets import GoldenSet
from helpers.projects import Project
from helpers.scenarios import PRICES, Scenario


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    project, live, golden = Project(tmp_path_factory.mktemp("gate")), Scenario("live"), GoldenSet("golden")
    live.design()
    live.clear_win()
    golden.design(cases="cases.csv")
    for arm in ("v1", "v2"):
        golden.trials(arm, [1] * 100)
        project.write(f"variants/{arm}.yaml", {"prompt": arm})
    project.write("cases.csv", "id,input_text\n" + "".join(f"{n},question {n}\n" for n in range(100)))
    return golden.write(live.write(project)).run()


@pytest.fixture
def copy(shipped, tmp_path):
    return Project(shutil.copytree(shipped.root, tmp_path / "copy", ignore=shutil.ignore_patterns("warehouse")))


def edit(project, name, **keys):
    project.write(name, yaml.safe_load((project.root / name).read_text()) | keys)


def alter_published(project, statements):
    with duckdb.connect(project.folder.published) as connection:
        connection.execute(statements)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("live", lambda p: edit(p, "experiments/live.yaml", guardrails={"m": {"relatve": 1}}), "unknown key"),
        ("live", lambda p: p.write("experiments/live.yaml", "kind: [online"), "not valid YAML"),
        ("live", lambda p: edit(p, "liftgate.yaml", prises={}), "liftgate.yaml, line"),
        ("live", lambda p: (p.root / "experiments/live.yaml").unlink(), "does not exist"),
        ("live", lambda p: shutil.rmtree(p.root / "experiments"), "live.yaml: does not exist"),
        ("live", lambda p: edit(p, "experiments/live.yaml", alpha=0.01), "changed after its decision"),
        ("live", lambda p: edit(p, "experiments/live.yaml", logged_as="other"), "its `logged_as` changed"),
        ("live", lambda p: edit(p, "liftgate.yaml", prices=PRICES | {"*": {"input": 1, "output": 1}}), "`prices` in"),
        ("live", lambda p: p.write("liftgate.duckdb", "no database"), "is damaged"),
        ("golden", lambda p: edit(p, "variants/v2.yaml", prompt="edited"), "variants/v2.yaml changed"),
        ("golden", lambda p: p.write("cases.csv", "id,input_text\n0,other\n"), "cases.csv changed"),
    ],
)
def test_what_cannot_be_verified_exits_2(copy, name, change, message):
    change(copy)
    outcome = copy.command("gate", name)
    assert outcome.code == 2
    assert message in outcome.err


@pytest.mark.parametrize("marking", ["drop macro published_by", "create or replace macro published_by() as 'later'"])
@pytest.mark.parametrize("command", [("gate", "live"), ("report", "live"), ("sql", "from decisions"), ("variants",)])
def test_a_file_of_another_release_is_not_read(copy, marking, command):
    alter_published(copy, marking)
    outcome = copy.command(*command)
    assert outcome.code == 2
    assert "another version of Liftgate. Run `liftgate run`." in outcome.err


def test_a_run_replaces_a_file_of_another_release(shipped, tmp_path):
    project = Project(shutil.copytree(shipped.root, tmp_path / "copy"))
    alter_published(project, "drop macro published_by; drop table tested_arms; alter table experiments drop basis")
    # A run looks in the published file for the rows of a design that it cannot read.
    project.write("experiments/other.yaml", "kind: [broken")
    assert "other.yaml" in project.command("run").err
    assert project.command("gate", "live").code == 0


def test_an_archive_of_what_format_1_published_still_opens(shipped, tmp_path):
    """Format 2 made one when a test's logs had expired by the first run after the upgrade."""
    project = Project(shutil.copytree(shipped.root, tmp_path / "copy"))
    assert project.command("archive", "live").code == 0
    archive = project.folder.logs / "archive/live"
    (archive / "tested_arms.parquet").unlink()
    pq.write_table(pq.read_table(row := archive / "experiments.parquet").drop_columns("basis"), row)
    assert project.run().command("gate", "live").code == 0


def test_what_decides_nothing_may_change(copy):
    edit(copy, "experiments/live.yaml", hypothesis="Reworded.")
    edit(copy, "liftgate.yaml", memory_limit="1GB")
    copy.write("experiments/other.yaml", "kind: [broken")
    assert copy.command("gate", "live").code == 0
    assert copy.command("gate", "golden").code == 0


def test_a_job_with_only_the_published_file_is_told_so(shipped, project):
    project.write("liftgate.duckdb", shipped.folder.published.read_bytes())
    outcome = project.command("gate", "live")
    assert outcome.code == 0
    assert "not compared with the design" in outcome.err
