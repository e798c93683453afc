"""What arrives after a user is forgotten, or is still in a source, is not stored. No other row is lost."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date

import pytest
from pyarrow import fs

from helpers.otlp import forget, ingest_all, stored_among
from helpers.servers import running
from helpers.traces import configure
from liftgate.agent.redaction.forgotten import ForgottenTranscripts
from liftgate.design.project import load_project
from liftgate.errors import LiftgateError
from liftgate.logs import stores
from liftgate.warehouse.privacy.erasing import expiring
from liftgate.workflows.erasure import erase

pytestmark = pytest.mark.slow
DAY, UUID = "2026-03-02", "0b9e5c1e-58a4-4a38-9f0c-2f3a1d6c7e81"
EXPOSURES = "user_id,ts,experiment,arm,invocation_id\n"
SAID = "select input from raw.transcripts"


def exposures(**turns):
    return EXPOSURES + "".join(
        f"{user},{DAY},t,control,{turn}\n" for turn, users in turns.items() for user in users.split()
    )


def transcripts(*turns):
    return "".join(json.dumps({"invocation_id": turn, "ts": DAY, "input": f"Said in {turn}"}) + "\n" for turn in turns)


@pytest.fixture
def store(tmp_path, monkeypatch):
    """A folder stands for the container az://logs."""
    (tmp_path / "store/logs").mkdir(parents=True)

    class Store(fs.SubTreeFileSystem):
        def open_output_stream(self, path, **options):
            self.create_dir(path.rpartition("/")[0])
            return super().open_output_stream(path, **options)

    monkeypatch.setattr(stores, "_connected", lambda *_: Store(str(tmp_path / "store"), fs.LocalFileSystem()))
    return "az://logs/project"


def test_a_later_transcript_in_the_users_own_file_does_not_reach_the_warehouse(project):
    configure(project)
    forget(project, "user-one")
    project.write("logs/exposures/a.csv", exposures(later="user-one", other="user-two", shared="user-one user-two"))
    said = project.write("logs/transcripts/a.jsonl", transcripts("later", "other", "shared"))
    project.write("logs/transcripts/b.csv", f"invocation_id,ts,input,user_id\nnamed,{DAY},Said in named,user-one\n")
    project.write("logs/scores/a.csv", f"invocation_id,ts,grader,score,rationale\nlater,{DAY},g,1,Said in later\n")
    assert ingest_all(project, SAID)[1] == [("Said in other",), ("Said in shared",)]
    assert stored_among(project.folder.state, "Said in later", "Said in named", "user-one") == []
    assert "Said in later" in said.read_text()
    forget(project, "user-one")
    assert stored_among(project.root, "Said in later", "Said in named", "Said in other") == ["Said in other"]


def test_a_database_that_still_has_the_user_is_copied_without_them(project, monkeypatch, tmp_path):
    monkeypatch.setenv("LOGS_DB", f"sqlite:///{tmp_path}/logs.db")
    logs = {
        log: {"database": {"url_env": "LOGS_DB", "query": f"select * from {log}"}}
        for log in ("exposures", "transcripts")
    }
    configure(project, logs=logs)

    def add(user, turn):
        database.execute("insert into exposures values (?, ?, 't', 'control', ?)", (user, DAY, turn))
        database.execute("insert into transcripts values (?, ?, ?)", (turn, DAY, f"Said in {turn}"))

    with closing(sqlite3.connect(tmp_path / "logs.db", isolation_level=None)) as database:
        database.executescript(
            f"create table exposures ({EXPOSURES}); create table transcripts (invocation_id, ts, input)"
        )
        add("user-one", "first")
        forget(project, "user-one")
        add("user-one", "later")
        add("user-two", "other")
    for _ in range(2):
        assert ingest_all(project, SAID) == ([], [("Said in other",)])
        assert stored_among(project.root, "user-one", "Said in first", "Said in later") == []


def test_late_objects_are_copied_without_the_user_and_forget_still_finds_them(project, store):
    configure(project, store=store)
    forget(project, "user-one")
    objects = {
        f"{store}/logs/exposures/a.csv": exposures(later="user-one", other="user-two", third="user-three"),
        f"{store}/logs/transcripts/a.jsonl": transcripts("later", "other", "third"),
    }
    for url, text in objects.items():
        stores.write_object(url, text.encode())
    assert ingest_all(project, SAID) == ([], [("Said in other",), ("Said in third",)])
    assert stored_among(project.root, "user-one", "Said in later") == []
    assert [stores.read_object(url).decode() for url in objects] == list(objects.values())

    forget(project, "user-three")
    assert stored_among(project.root, "user-one", "Said in later", "user-three") == []
    forget(project, "user-one")
    assert [stores.read_object(url).decode() for url in objects] == [exposures(other="user-two"), transcripts("other")]


def test_a_copy_that_cannot_be_rewritten_is_named(project, store):
    configure(project, store=store)
    forget(project, "user-one")
    rows = [{"user_id": user, "ts": DAY, "event": "x"} for user in ("user-one", "user-two")]
    stores.write_object(url := f"{store}/logs/outcomes/a.json", json.dumps(rows).encode())
    (warning,), users = ingest_all(project, "select user_id from raw.users")
    assert (url in warning, users) == (True, [("user-two",)])


@pytest.mark.parametrize("is_in_store", [False, True])
def test_a_service_leaves_out_the_transcripts_of_forgotten_users(project, store, is_in_store):
    configure(project, store=store)
    forgotten = ForgottenTranscripts(store if is_in_store else project.root)
    named, earlier, other = (
        ("transcripts", {"invocation_id": turn, "user_id": user})
        for turn, user in (("a", UUID.upper()), ("b", None), ("c", "user-two"))
    )
    exposure = ("exposures", {"invocation_id": "b", "user_id": UUID})
    assert forgotten.left_out_of([exposure, named]) == [exposure, named]
    forget(project, UUID)
    assert forgotten.left_out_of([named, earlier, other]) == [other]


def snapshot(project):
    return {path: path.read_bytes() for path in project.folder.logs.rglob("*") if path.is_file()}


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux shows who has a file open.")
@pytest.mark.parametrize("command", ["forget", "expire"])
def test_a_file_that_a_writer_has_open_is_refused_before_anything_changes(project, command):
    configure(project)
    project.write("logs/exposures/a.csv", exposures(first="user-one"))
    project.write("logs/transcripts/a.jsonl", transcripts("first"))
    path = project.write("logs/transcripts/b.jsonl", transcripts("first", "other"))
    project.folder.published.write_text("results")
    before, loaded = snapshot(project), load_project(project.folder)

    def run():
        if command == "forget":
            return forget(project, "user-one")
        return erase(loaded, lambda: expiring(loaded, date(2027, 1, 1)), lambda _: None, lambda *_: None)

    with path.open("ab") as file, running(["cat"], stdin=subprocess.PIPE, stdout=file) as writer:
        file.close()
        with pytest.raises(LiftgateError, match=rf"b\.jsonl: is open for writing in process {writer.pid} \(cat\)"):
            run()
        assert (snapshot(project), project.folder.published.exists()) == (before, True)
        writer.communicate(transcripts("later").encode())
    with path.open("rb"):
        run()
    assert ("Said in first" in path.read_text(), '"later"' in path.read_text()) == (False, True)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux shows who has a file open.")
def test_a_writer_that_starts_while_the_question_is_open_is_noticed_and_one_of_another_file_is_no_matter(project):
    configure(project)
    path, opened = project.write("logs/exposures/a.csv", exposures(first="user-one")), []
    with project.write("logs/exposures/b.csv", exposures(other="user-two")).open("a"):
        before = snapshot(project)
        with pytest.raises(LiftgateError, match=r"a\.csv: is open for writing"):
            forget(project, "user-one", confirm=lambda _: opened.append(path.open("a")))
        opened[0].close()
        assert snapshot(project) == before
        forget(project, "user-one")
    assert path.read_text() == EXPOSURES
