"""One project's story: its logs expire, with one test archived and two not."""

import shutil
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from helpers.projects import Project
from helpers.scenarios import ARMS, World
from liftgate.progress import silently
from liftgate.workflows.run import locked_run


def two_day_win(scenario):
    scenario.design(days=2)
    scenario.clear_win(day=0)
    scenario.clear_win(day=1)


def rows_of(project, name):
    return {table: project.rows(table, experiment=name) for table in ("decisions", "metric_results", "health_checks")}


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    world = World()
    for name in ("kept", "rolling", "untouched"):
        two_day_win(world.new(name))
    # The treatment's users were better off before the test, which only CUPED can tell.
    head_start = world.new("head_start")
    head_start.design(cuped={"days": 1})
    head_start.clear_win()
    for arm, handed_off in (("control", 4), ("treatment", 2)):
        for number in range(200):
            head_start.turn(f"{arm}-0-{number}", None, -20)
            if number % 10 < handed_off:
                head_start.outcome(f"{arm}-0-{number}", "handoff", -19)
    project: Project = world.publish(tmp_path_factory.mktemp("archive"))
    seen = SimpleNamespace(project=project, before={name: rows_of(project, name) for name in world.scenarios})
    page = project.root / "reports/untouched.html"
    seen.page_times = [page.stat().st_mtime_ns]
    seen.archiving = project.command("archive", "kept")
    seen.page_times.append(page.stat().st_mtime_ns)

    for file in project.root.glob("logs/*/kept.parquet"):
        file.unlink()
    rolling = world.scenarios["rolling"]
    project.write(
        "logs/exposures/rolling.parquet", [row for row in rolling.logs["exposures"] if row["ts"] > rolling.at(24)]
    )
    own = [row for row in head_start.logs["exposures"] if row["ts"] > head_start.at(0)]
    project.write("logs/exposures/head_start.parquet", own)
    project.write("liftgate.yaml", {"prices": {"flash": {"input": 9, "output": 9}}})
    shutil.rmtree(project.root / ".liftgate/warehouse")
    seen.expiry = project.command("run")
    seen.after = {name: rows_of(project, name) for name in world.scenarios}
    seen.gate = project.command("gate", "kept")
    seen.late_archiving = project.command("archive", "rolling")
    seen.rescued = rows_of(project, "rolling")

    project.write("experiments/kept.yaml", world.scenarios["kept"].designs["kept"] | {"alpha": 0.001})
    project.write("experiments/head_start.yaml", head_start.designs["head_start"] | {"alpha": 0.04, "amended": "Why"})
    seen.edited, seen.edited_gate = project.command("run"), project.command("gate", "kept")
    seen.depleted_archiving = project.command("archive", "head_start")
    seen.undoing = project.command("archive", "kept", "--undo")
    return seen


def test_archived_results_outlast_the_logs_the_prices_and_the_cache(story):
    assert story.before["kept"]["decisions"][-1].decision == "ship"
    assert story.after["kept"] == story.before["kept"]
    assert story.gate.code == 0


def test_an_archive_has_no_row_about_a_user(story):
    assert story.project.rows("user_sums", experiment="rolling") == []
    assert not (story.project.root / "logs/archive/rolling/user_sums.parquet").exists()


def test_an_unchanged_experiments_page_is_not_written_again(story):
    assert story.archiving.code == 0
    assert len(set(story.page_times)) == 1


def test_the_run_names_only_the_test_that_lost_logs_unarchived(story):
    assert story.expiry.code == 0
    assert "liftgate archive rolling" in " ".join(story.expiry.err.split())
    assert "kept" not in story.expiry.err
    assert "untouched" not in story.expiry.err


def test_an_expired_history_makes_no_ship(story):
    assert story.before["head_start"]["decisions"][-1].decision == "inconclusive"
    assert story.after["head_start"]["metric_results"][-1].verdict == "better"
    assert story.after["head_start"]["decisions"][-1].decision == "inconclusive"
    assert "0 of 400 turns before the test" in story.after["head_start"]["decisions"][-1].reason


def test_results_that_rest_on_what_is_left_are_not_archived(story):
    assert "no earlier results of this design are kept" in " ".join(story.depleted_archiving.err.split())


def test_undoing_keeps_the_archives_files(story):
    assert list(story.project.root.glob("logs/archive/.kept-*/decisions.parquet"))


def test_archiving_after_the_warning_stores_the_earlier_results(story):
    assert story.after["rolling"] != story.before["rolling"]
    assert "from before its logs went" in story.late_archiving.out
    assert story.rescued == story.before["rolling"]


def test_an_archived_decision_does_not_pass_for_an_edited_design(story):
    assert "kept is archived, but its `alpha` changed" in story.edited.err
    assert story.edited_gate.code == 2


def test_undoing_decides_from_the_logs_and_says_that_they_have_gone(story):
    assert story.project.decision("kept").decision == "inconclusive"
    assert "liftgate archive kept" in " ".join(story.undoing.err.split())


@pytest.mark.parametrize("name", ["untouched", "..", ""])
def test_only_an_archive_can_be_undone(story, name):
    assert "is not archived" in story.project.command("archive", name, "--undo").err


def test_a_late_file_that_only_adds_rows_is_no_loss(project):
    world = World()
    (scenario := world.new("late")).design(days=3)
    scenario.clear_win(day=0)
    scenario.clear_win(day=2)
    project = world.publish(project.root)
    assert project.decision("late").decision == "ship"
    # These turns have no outcomes, which makes their day a gap.
    for number in range(400):
        scenario.turn(f"late-{number}", ARMS[number % 2], 25)
    project.write("logs/exposures/more.parquet", scenario.logs["exposures"][-400:])
    outcome = project.command("run")
    assert (project.check("late", "log_gaps").status, "have gone" in outcome.err) == ("hold", False)


def test_earlier_results_are_set_aside_by_a_run_that_does_not_publish(project):
    world = World()
    two_day_win(scenario := world.new("rolling"))
    before = rows_of(project := world.publish(project.root), "rolling")
    left = [row for row in scenario.logs["exposures"] if row["ts"] > scenario.at(24)]
    project.write("logs/exposures/rolling.parquet", left)
    with locked_run(project.folder, datetime.now(UTC).date(), silently) as run:
        run.build()
        run.decide()
    assert "liftgate archive rolling" in " ".join(project.command("run").err.split())
    assert project.command("archive", "rolling").code == 0
    assert rows_of(project, "rolling") == before
