"""A variant that was stopped or rolled back stays away from users, whatever breaks or is restored afterwards."""

import errno
import json
import random
import shutil
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import Mock, patch

import pytest

from helpers.canaries import as_of, shares, write_canary, write_traffic
from helpers.projects import Project
from liftgate.design.variants import Variant
from liftgate.evals.promotion import register
from liftgate.logs.records import append_records
from liftgate.logs.versions import VariantEvent

pytestmark = pytest.mark.slow

HEALTHY = ("first", "second")


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """Three canaries are served. The next run will roll one of them back."""
    project = Project(tmp_path_factory.mktemp("running"))
    for name in (*HEALTHY, "harmful"):
        write_canary(project, name, steps=((0.2, 8),))
        write_traffic(project, name, 0.2, 0, 1)
    write_traffic(project, "harmful", 0.2, 1, 2, failing=(20, 1))
    assert set(shares(project.run(*as_of(1))).values()) == {0.2}
    return project


@pytest.fixture
def project(running, tmp_path):
    return Project(shutil.copytree(running.root, tmp_path / "project"))


def event_files(project):
    return sorted(project.root.glob("logs/canary_events/[!_]*.parquet"))


BREAKS = {
    "settings": lambda project: project.write("liftgate.yaml", "prices: [\n"),
    "design": lambda project: project.write("experiments/first.yaml", "kind: [\n"),
    "no designs": lambda project: shutil.rmtree(project.folder.experiments),
    "variants": lambda project: shutil.rmtree(project.root / "variants"),
    "events": lambda project: event_files(project)[0].write_bytes(b"PAR1"),
    "serving file": lambda project: project.write("serving.json", "{"),
    "no serving file": lambda project: project.folder.serving.unlink(),
    "no working folder": lambda project: shutil.rmtree(project.folder.state),
}


@pytest.mark.parametrize("broken", BREAKS)
def test_a_stop_works_whatever_else_is_broken_and_can_be_repeated(project, broken):
    BREAKS[broken](project)
    for _ in range(2):
        assert project.command("canary", "stop", "first").code == 0
        assert shares(project) == {"first": 0, "second": 0.2, "harmful": 0.2}


def test_a_stop_with_no_readable_copy_of_the_file_runs_the_project(project):
    for path in (project.folder.serving, project.folder.spare_serving):
        path.write_text("{")
    assert project.command("canary", "stop", "first").code == 0
    assert shares(project)["first"] == 0


def test_a_stop_that_cannot_reach_services_says_so(project):
    with patch("liftgate.workflows.serving_file.write_object", side_effect=OSError("the store is down")):
        project.write("liftgate.yaml", {"store": "s3://bucket/project"})
        outcome = project.command("canary", "stop", "first")
    assert (outcome.code, "may still serve it" in outcome.err) == (2, True)


def test_a_stop_reaches_the_store_although_the_settings_are_broken(project):
    document = json.loads(project.folder.serving.read_text()) | {"store": "s3://bucket/project"}
    project.write(".liftgate/serving.json", json.dumps(document))
    BREAKS["settings"](project)
    with (
        patch("liftgate.workflows.serving_file.write_object") as write,
        patch("liftgate.workflows.serving_file.list_objects"),
    ):
        assert project.command("canary", "stop", "first").code == 0
    write.assert_called_once_with("s3://bucket/project/serving.json", project.folder.serving.read_bytes())


def test_only_a_canary_can_be_stopped(project):
    project.write("experiments/test.yaml", {"kind": "online"})
    assert "is of kind online" in project.command("canary", "stop", "test").err
    assert "does not exist" in project.command("canary", "stop", "frist").err


def test_a_renamed_canary_is_stopped_by_its_new_name(project):
    (project.folder.experiments / "first.yaml").rename(project.folder.experiments / "renamed.yaml")
    assert project.command("canary", "stop", "renamed").code == 0
    assert shares(project)["first"] == 0


@contextmanager
def full_disk():
    """No file can be made or grow."""
    error = OSError(errno.ENOSPC, "No space left on device")
    failing = Mock(side_effect=error)
    with patch.multiple(Path, touch=failing, write_bytes=failing), patch("pyarrow.parquet.write_table", failing):
        yield


def test_a_stop_on_a_full_disk_takes_effect_and_is_not_lost(project):
    size = project.folder.serving.stat().st_size
    with full_disk():
        outcome = project.command("canary", "stop", "first")
    assert (outcome.code, shares(project)["first"], project.folder.serving.stat().st_size) == (0, 0, size)
    assert "could not be recorded" in outcome.out
    assert shares(project.run(*as_of(1)))["first"] == 0
    assert project.decision("first").decision == "inconclusive"


def test_a_run_withdraws_a_canary_when_no_design_is_left(project):
    BREAKS["no designs"](project)
    assert "has no design" in project.command("run").err
    assert set(shares(project).values()) == {0}


def test_taking_an_approval_back_reaches_services_although_the_run_fails(project):
    old, new = (Variant(prompt, {"agent": "first", "prompt": prompt}) for prompt in ("old", "new"))
    register(project.folder, "", [old, new])
    approval = VariantEvent(datetime.now(UTC), "", "approve", "first", "new", new.digest, replaces=old.digest)
    append_records(project.folder, [approval])
    BREAKS["settings"](project)
    assert project.command("rollback", "--by", "on-call").code == 2
    (period,) = json.loads(project.folder.serving.read_text())["agents"]["first"]
    assert (period["control"]["config"]["prompt"], period["arms"]) == ("old", [])


class Killed(BaseException):
    pass


@contextmanager
def killed_after(writes):
    """As after a real kill, nothing is written from then on, not even by a `finally`."""
    left = iter(range(writes))

    def dying(method):
        def write(path, *arguments):
            if ("canary" in str(path.parent.name) or "serving" in path.name) and next(left, None) is None:
                raise Killed
            return method(path, *arguments)

        return write

    methods = {name: dying(getattr(Path, name)) for name in ("touch", "write_bytes", "replace")}
    with suppress(Killed), patch.multiple(Path, **methods):
        yield


@pytest.fixture(scope="module")
def decided(running, tmp_path_factory):
    """The same when the harm has been counted, but the run was killed before it could act."""
    project = Project(shutil.copytree(running.root, tmp_path_factory.mktemp("decided") / "project"))
    with killed_after(0):
        project.run(*as_of(2))
    assert shares(project)["harmful"] == 0.2
    return project


@pytest.mark.parametrize("seed", range(3))
def test_no_sequence_of_accidents_serves_an_ended_canary_again(decided, tmp_path, seed):
    project, dice = Project(shutil.copytree(decided.root, tmp_path / "project")), random.Random(seed)
    ended, backups = set(), [project.folder.serving.read_bytes()]

    def finished(*command):
        code = project.command(*command).code
        if command[0] == "canary":
            assert code == 0
            ended.add(command[2])
        elif code == 0:
            ended.add("harmful")
            stopped = {row.experiment for row in project.rows("canary_events", event="stop")}
            assert all(shares(project)[name] for name in set(HEALTHY) - stopped)
        assert not any(shares(project)[name] for name in ended)
        backups.append(project.folder.serving.read_bytes())

    def damage_an_event():
        for path in event_files(project)[-1:]:
            path.write_bytes(b"PAR1")
            finished("run", *as_of(2))
            path.unlink()

    def restore_the_logs():
        for name in ("canary_events", "canary_endings"):
            shutil.rmtree(project.folder.logs / name, ignore_errors=True)
        shutil.copytree(decided.folder.logs / "canary_events", project.folder.logs / "canary_events")

    accidents = [
        lambda: project.folder.serving.write_bytes(dice.choice(backups)),
        lambda: project.write("serving.json", "{"),
        lambda: project.write("liftgate.yaml", dice.choice(["prices: [\n", "{}", "{}"])),
        damage_an_event,
        restore_the_logs,
    ]
    for _ in range(8):
        command = dice.choice([("run", *as_of(2)), ("run", *as_of(2)), ("canary", "stop", dice.choice(HEALTHY))])
        with killed_after(dice.randrange(6)):
            project.command(*command)
        for accident in dice.sample(accidents, 2):
            accident()
        finished(*dice.choice([command, ("run", *as_of(2))]))
    assert ended
