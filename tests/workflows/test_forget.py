import gzip
import json
from contextlib import closing
from datetime import UTC, date, datetime, timedelta

import duckdb
import pyarrow.parquet as pq
import pytest

from helpers.golden_sets import GoldenSet
from helpers.scenarios import Scenario
from liftgate.agent.shadow.sampling import pair_key
from liftgate.design.project import load_project
from liftgate.warehouse.engines.choice import engine_of
from liftgate.warehouse.privacy.editing import DRAFT_PREFIX, EditableFile
from liftgate.warehouse.privacy.erasing import expiring, forgetting
from liftgate.warehouse.privacy.mentions import Mentions
from liftgate.warehouse.sync import sync_log
from liftgate.workflows.erasure import erase

pytestmark = pytest.mark.slow

USER, WORDS = "t-gone@example.com", "my own words"


def decoded(root):
    """The text of every file, compressed or not."""
    for path in (path for path in root.rglob("*") if path.is_file()):
        yield path.read_bytes().decode(errors="ignore")
        if path.suffix == ".gz":
            yield gzip.decompress(path.read_bytes()).decode()
        elif path.suffix == ".parquet":
            yield str(pq.ParquetFile(path).read().to_pylist())
        elif path.suffix == ".duckdb":
            with duckdb.connect(path, read_only=True) as connection:
                for schema, table in connection.execute(
                    "select schema_name, table_name from duckdb_tables()"
                ).fetchall():
                    yield str(connection.execute(f"select columns(*)::varchar from {schema}.{table}").fetchall())


def test_a_forgotten_user_leaves_no_trace_and_stays_out(project):
    s, golden_set = Scenario("t"), GoldenSet("shade")
    s.design()
    s.clear_win()
    turn = s.turn("gone@example.com", "control", session="their-session")
    s.tool(turn, 1, arguments=WORDS)
    golden_set.design(kind="shadow", start=golden_set.day(0), end=golden_set.day(0))
    for arm in ("v1", "v2"):
        golden_set.grade(golden_set.trial(arm, pair_key("shade", turn), input=WORDS), "judge", 1)
        golden_set.trial(arm, "other", output=f"Ask {USER}, {USER} knows.")
    golden_set.write(s.write(project))
    kept = 't-control-0-9;2026-03-02 02:00;thanks;"a;\r\nb"\r\n'
    csv = project.write(
        "logs/outcomes/x.csv", f"\ufeffUser ID;ts;event;note\r\n {USER} ;2026-03-02 02:00;handoff;{WORDS}\r\n{kept}"
    )
    lines = json.dumps({"user_id": USER, "ts": "2026-03-02", "event": "x"}) + f'\n{{"user_id": "{USER}", "cut\n'
    project.write("logs/outcomes/y.jsonl.gz", gzip.compress(lines.encode()))
    traces = (USER, WORDS, "their-session", f"'{turn}'")
    assert project.run().decision("t").control_units == 201

    assert project.command("forget", USER).code == 2
    assert {trace for text in decoded(project.root) for trace in traces if trace in text} == set(traces)
    assert project.command("forget", USER, "--yes").code == 0
    assert [trace for text in decoded(project.root) for trace in traces if trace in text] == []
    assert csv.read_bytes().decode() == f"\ufeffUser ID;ts;event;note\r\n{kept}"
    assert {row.output for row in project.rows("case_results")} == {"Ask [forgotten], [forgotten] knows."}
    assert project.decision("t").control_units == 200
    assert len(pq.read_table(project.root / "logs/scores/shade.parquet")) == 0

    project.write("logs/exposures/late.parquet", s.logs["exposures"][-1:])
    project.write("logs/trials/late.parquet", golden_set.logs["trials"])
    assert project.run().decision("t").control_units == 200
    assert not any(WORDS in text or "their-session" in text for text in decoded(project.root / ".liftgate"))
    (project.root / "logs/exposures/late.parquet").unlink()
    assert project.command("forget", USER, "--yes").code == 0
    assert not any(WORDS in text for text in decoded(project.root))


def test_other_users_rows_stay_as_they_count(project):
    project.write("experiments/t.yaml", {"kind": "offline", "arms": ["v1"], "min_pass_rate": 0.5})
    others = "8,2026-03-02,buy,7,,\n9,2026-03-02,guest-signup,7.50,,\n"
    outcomes = project.write("logs/outcomes/a.csv", f"user_id,ts,event,value,,\n7,2026-03-02,buy,1,,\n{others}")
    project.write("logs/exposures/a.csv", "user_id,invocation_id\n7,shared\n8,shared\n7,own\n7,run-1.0\n")
    calls = project.write(
        "logs/model_calls/a.csv", "invocation_id,ts\nshared,2026-03-02\nown,2026-03-02\nrun-1.0,2026-03-02\n"
    )
    loaded = load_project(project.folder)
    for user in ("7", "guest"):
        for edit in forgetting(loaded, user).edits(loaded):
            edit.file.save(edit.dropped, edit.changed)
    assert outcomes.read_text() == f"user_id,ts,event,value,,\n{others}"
    assert calls.read_text() == "invocation_id,ts\nshared,2026-03-02\n"


def test_calls_that_differed_only_in_their_arguments_stay_apart(project):
    project.write("experiments/t.yaml", {"kind": "offline", "arms": ["v1"], "min_pass_rate": 0.5})
    calls = project.write(
        "logs/tool_calls/a.csv", "ts,arguments\n" + "".join(f"2020-01-01,{x}\n" for x in ("one", "two", "two"))
    )
    loaded = load_project(project.folder)
    for edit in expiring(loaded, date(2021, 1, 1)).edits(loaded):
        edit.file.save(edit.dropped, edit.changed)
    _, one, two, again = calls.read_text().splitlines()
    assert one != two
    assert two == again
    assert "two" not in two
    assert list(expiring(loaded, date(2021, 1, 1)).edits(loaded)) == []


def test_old_text_is_hidden_at_once_and_removed_on_request(project):
    now = datetime.now(UTC)
    rows = [(case, now - timedelta(days), text) for case, days, text in (("a", 40, WORDS), ("b", 1, "fresh"))]
    trials = [
        {"experiment": "t", "arm": "v1", "case_id": case, "ts": ts, "score": 1, "output": text}
        for case, ts, text in rows
    ]
    project.write("logs/trials/a.parquet", trials)
    project.write(
        "logs/trials/b.jsonl", "".join(json.dumps(row | {"ts": row["ts"].timestamp()}) + "\n" for row in trials)
    )
    project.write(
        "logs/tool_calls/a.parquet",
        [{"invocation_id": "i", "ts": ts, "tool": "t", "arguments": {"q": q}} for _, ts, q in rows],
    )
    project.write("experiments/t.yaml", {"kind": "offline", "arms": ["v1"], "min_pass_rate": 0.5})
    project.write("liftgate.yaml", {"raw_text_days": 30})
    assert "liftgate expire" in project.command("run").err
    assert [row.output for row in project.rows("case_results")] == [None, "fresh"]
    assert "3 rows in 3 files" in project.command("expire", "--yes").out
    assert not any(WORDS in text for text in decoded(project.root))
    assert [(row.trials, row.output) for row in project.rows("case_results")] == [(2, None), (2, "fresh")]


def forget(project, user, *request_logs):
    """As the command does, but with no run after it. Returns its warnings."""
    loaded = load_project(project.folder)
    return erase(loaded, lambda: forgetting(loaded, user, request_logs), lambda _: None, lambda *_: None)[1]


def ingest(project, log, query):
    with closing(engine_of(load_project(project.folder))) as engine:
        return sync_log(engine, log).files_read, sorted(value for row in engine.rows(query) for value in row.values())


USERS = "select user_id from raw.outcomes join raw.users using (user_key)"


def write_outcomes(project, **users):
    project.write("experiments/t.yaml", {"kind": "offline", "arms": ["v1"], "min_pass_rate": 0.5})
    for name, ids in users.items():
        project.write(f"logs/outcomes/{name}.parquet", [{"user_id": x, "ts": "2026-03-02", "event": "x"} for x in ids])


def test_only_the_files_that_held_the_user_are_read_again(project):
    write_outcomes(project, a=[USER], b=["b"], c=["c", USER], deleted=[USER, "d"])
    ingest(project, "outcomes", USERS)
    (project.root / "logs/outcomes/deleted.parquet").unlink()
    forget(project, USER)
    assert not any(USER in text for text in decoded(project.root))
    write_outcomes(project, late=["e", USER])
    assert ingest(project, "outcomes", USERS) == (3, ["b", "c", "e"])


def test_a_forget_that_is_cut_short_leaves_no_copy_and_can_be_repeated(project, monkeypatch):
    write_outcomes(project, a=["a", USER], b=["b"])
    ingest(project, "outcomes", USERS)
    save = EditableFile.save

    def killed(file, *arguments, dry_run=False):
        if not dry_run:
            raise KeyboardInterrupt
        save(file, *arguments, dry_run=True)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(EditableFile, "save", killed)
        forget(project, USER)
    assert ingest(project, "outcomes", USERS) == (1, ["a", "b"])
    assert not any(USER in text for text in decoded(project.root / ".liftgate"))
    project.write(f"logs/outcomes/{DRAFT_PREFIX}c.csv", USER)
    forget(project, USER)
    assert not any(USER in text for text in decoded(project.root))


def write_pair(project, request, **further):
    trials = [
        {"experiment": "shade", "arm": arm, "case_id": pair_key("shade", request), "invocation_id": f"{request}-{arm}"}
        | {"ts": "2026-03-02", "input": request, "score": 1, **further}
        for arm in ("v1", "v2")
    ]
    project.write(f"logs/trials/{request}.parquet", trials)
    for log, own in (("tool_calls", {"tool": "t"}), ("scores", {"grader": "g"})):
        rows = [{"invocation_id": trial["invocation_id"], "ts": trial["ts"], **own} for trial in trials]
        project.write(f"logs/{log}/{request}.parquet", rows)


def requests_left(project):
    logs = (project.root / "logs" / log for log in ("trials", "tool_calls", "scores"))
    return {path.stem for log in logs for path in log.iterdir() if pq.read_metadata(path).num_rows}


def test_a_shadows_pairs_go_by_their_user_hash_and_stay_out(project):
    write_outcomes(project)
    write_pair(project, "theirs", user_hash=pair_key("shade", "user:42"))
    write_pair(project, "other", user_hash=pair_key("shade", "user:7"))
    write_pair(project, "anonymous", user_hash=None)
    assert forget(project, "42.0") == []
    assert requests_left(project) == {"other", "anonymous"}
    write_pair(project, "late", user_hash=pair_key("shade", "user:42"))
    assert ingest(project, "trials", "select distinct input from raw.trials")[1] == ["anonymous", "other"]


def test_pairs_without_a_user_hash_are_found_through_a_request_log(project):
    write_outcomes(project)
    for request in ("r1", "r2", "r3"):
        write_pair(project, request)
    (warning,) = forget(project, "42")
    assert "3 shadow pairs with no link to any user" in warning
    first = project.write("a.jsonl", '{"request_id": "r1", "user_id": 42.0}\n{"request_id": "r2", "user_id": 7}\n')
    second = project.write("b.jsonl", '{"request_id": "r3", "user_id": "42"}\n')
    assert project.command("forget", "42", "--yes", "--requests", first, "--requests", second).code == 0
    assert requests_left(project) == {"r2"}


@pytest.mark.parametrize("text", ["mary.{}", "{}.au", "x+{}", "o'{}", "x-{}", "{}-mail.org", "x%2B{}"])
def test_a_longer_address_is_another_users(text):
    assert not Mentions("ann@example.com").are_in(text.format("ann@example.com"))


@pytest.mark.parametrize("address", ["ann@example.com", "ann%40example.com", "ANN@EXAMPLE.COM"])
@pytest.mark.parametrize("text", ["Ask {}.", "Ask {}. Thanks", "'{}'", "?to={}&a=1", "to%3D{}"])
def test_an_address_goes_however_it_is_written(text, address):
    mentions, written = Mentions("ann@example.com"), text.format(address)
    assert mentions.blot(written) == text.format("[forgotten]")
    assert mentions.may_be_in(written)
    assert duckdb.execute("select regexp_matches(?, ?)", [written, mentions.pattern]).fetchone() == (True,)
