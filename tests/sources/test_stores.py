"""Logs in a real S3 server."""

import subprocess
import sys

import pytest
from pyarrow import fs

import liftgate
from helpers.canaries import as_of, write_canary, write_traffic
from helpers.servers import BUCKET, free_ports
from helpers.traces import CALL, configure, copied, copies, copy_sources, line, root, span
from liftgate.design.project import load_project
from liftgate.errors import LiftgateError
from liftgate.logs.files import empty_paths
from liftgate.logs.stores import list_objects, read_object, write_object

pytestmark = pytest.mark.slow
OUTCOMES = b"user_id,ts,event\nuser-one,2026-03-02,handoff\nuser-two,2026-03-02,handoff\n"


@pytest.fixture
def place(s3, request):
    return f"s3://{BUCKET}/{request.node.originalname}"


def test_only_what_is_new_is_downloaded(project, place, s3):
    for name in ("day=1/a.csv", "day=1/_SUCCESS", "day=2/b c.csv.gz", "day=2/_draft/c.csv", "other/d.csv"):
        write_object(f"{place}/{name}", OUTCOMES)
    configure(project, logs={"outcomes": {"path": [f"{place}/day=*", f"{place}/day"]}})
    copy_sources(project)
    first, second = copies(project, "outcomes")
    assert (first.hive_values, second.label) == ({"day": "1"}, f"{place}/day=2/b c.csv.gz")
    assert empty_paths(load_project(project.folder), "outcomes") == [f"{place}/day"]

    write_object(second.label, OUTCOMES * 2)
    copy_sources(project)
    assert copies(project, "outcomes")[0] == first
    assert copies(project, "outcomes")[1].path.read_bytes() == OUTCOMES * 2
    s3.delete_file(first.label.removeprefix("s3://"))
    copy_sources(project)
    assert [file.label for file in copies(project, "outcomes")] == [second.label]
    assert not first.path.exists()


@pytest.mark.parametrize("fault", ["down", "refused", "no bucket"])
def test_a_store_that_fails_is_never_an_empty_log(project, place, s3_port, connect_to, fault):
    connect_to(free_ports(1)[0] if fault == "down" else s3_port, "stranger" if fault == "refused" else "writer")
    configure(project, logs={"outcomes": {"path": "s3://agent-log/x" if fault == "no bucket" else place}})
    outcome = project.command("run")
    assert (outcome.code, "cannot be listed" in outcome.err, project.folder.published.exists()) == (2, True, False)


def test_a_secret_in_an_address_is_refused_and_not_repeated(project):
    configure(project, logs={"outcomes": {"path": "s3://key:hunter2@bucket/x"}})
    with pytest.raises(LiftgateError, match="Credentials go in the environment") as refusal:
        load_project(project.folder)
    assert "hunter2" not in str(refusal.value)


def test_the_logger_keeps_its_rows_through_an_outage_and_flushes_at_exit(project, place, s3_port, connect_to):
    connect_to(free_ports(1)[0])
    with liftgate.Logger(place) as logger:
        logger.outcome("during", "handoff")
        logger.flush()
        connect_to(s3_port)
        logger.outcome("after", "handoff")
    service = f"import liftgate; liftgate.Logger({place!r}).outcome('at exit', 'handoff')"
    assert subprocess.run([sys.executable, "-c", service], capture_output=True, check=True).stderr == b""
    configure(project, store=place + "/")
    copy_sources(project)
    assert (copied(project, "outcomes", "user_id"), logger.dropped) == ([("after",), ("at exit",), ("during",)], 0)


def test_traces_are_read_from_a_store_and_not_kept(project, place):
    write_object(
        f"{place}/1.json", line(root("u"), span(2, 1, CALL | {"gen_ai.prompt.0.content": "Private."})).encode()
    )
    configure(project, traces={"path": place})
    copy_sources(project)
    assert copied(project, "model_calls", "input_tokens") == [(100,)]
    assert not any(b"Private." in path.read_bytes() for path in project.folder.state.rglob("*.*"))


def test_forget_rewrites_objects_or_names_those_that_it_could_not(project, place, s3_port, connect_to):
    write_object(url := f"{place}/a.csv", OUTCOMES)
    configure(project, logs={"outcomes": {"path": place}})
    connect_to(s3_port, "reader")
    refused = project.command("forget", "user-one", "--yes")
    assert (refused.code, f"{url}: cannot be written" in refused.err, read_object(url)) == (2, True, OUTCOMES)
    connect_to(s3_port)
    assert project.command("forget", "user-one", "--yes").code == 0
    assert read_object(url) == b"user_id,ts,event\nuser-two,2026-03-02,handoff\n"
    assert [one.url for one in list_objects(place)] == [url]


def test_an_object_is_replaced_through_a_draft_that_does_not_stay(place, s3):
    for content in (OUTCOMES, b"shorter", b""):
        write_object(url := f"{place}/a b+c.csv", content)
        found = s3.get_file_info(fs.FileSelector(place.removeprefix("s3://")))
        assert (read_object(url), [info.base_name for info in found]) == (content, ["a b+c.csv"])


def test_a_run_and_a_stop_reach_services_through_the_store(project, place):
    project.write("liftgate.yaml", {"store": place})
    write_canary(project, "c")
    write_traffic(project, "c", 0.2, 0, 1)
    project.run(*as_of(1))
    assert read_object(f"{place}/serving.json") == (running := project.folder.serving.read_bytes())
    assert liftgate.serve("u", project=place, agent="c").config["agent"] == "c"
    assert project.command("canary", "stop", "c").code == 0
    assert read_object(f"{place}/serving.json") == project.folder.serving.read_bytes() != running
    with pytest.raises(LookupError, match="has no active variant"):
        liftgate.active_variant(place)
