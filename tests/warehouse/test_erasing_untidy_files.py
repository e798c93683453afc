"""Whatever a file looks like, erasing changes exactly what it means to, or refuses and changes nothing."""

import gzip
import json
import random
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from liftgate.design.project import load_project
from liftgate.errors import LiftgateError
from liftgate.warehouse.privacy.erasing import expiring, forgetting
from liftgate.workflows.erasure import erase

NOTES = ["ok", "", "a, b; c|d\te", 'the screen is 13"', "two\nlines", "José", " padded ", "C:\\temp", '{"n": 1.10}']
OLD, NEW = "2020-01-01T12:00:00", "2026-03-02T12:00:00"
HEADER = "user_id,ts,event,note\n"


def run(project, plan, *arguments):
    project.write("experiments/t.yaml", {"kind": "offline", "arms": ["v1"], "min_pass_rate": 0.5})
    loaded = load_project(project.folder)
    return erase(loaded, lambda: plan(loaded, *arguments), lambda _: None, lambda *_: None)


def csv_line(rng):
    delimiter, escape, quote_all = rng.choice(",;\t|"), rng.choice('""\\'), rng.random() < 0.3

    def cell(text):
        if not text or not (quote_all or any(mark in text for mark in ',;\t|"\n\\')):
            return text or ""
        return '"' + (text.replace("\\", "\\\\") if escape == "\\" else text).replace('"', escape + '"') + '"'

    return (lambda row: delimiter.join(map(cell, row.values()))), delimiter


def text_file(rng, format_, names):
    """A file's name and encoding, and a function from its rows to its bytes, in which None leaves a row out."""
    end, encoding = rng.choice(["\n", "\n", "\r\n", "\r"]), rng.choice(["utf-8"] * 4 + ["utf-16", "latin-1"])
    mark = "\ufeff" if encoding == "utf-16" or (encoding == "utf-8" and rng.random() < 0.3) else ""
    if format_ == "csv":
        line, delimiter = csv_line(rng)
        head, junk = line({name: name for name in names}) + end, ["", f"other{delimiter}cut"]
    else:
        style = {"ensure_ascii": rng.random() < 0.5, "separators": rng.choice([(",", ":"), (" , ", " : ")])}
        line, head, junk = (lambda row: json.dumps(row, **style)), "", ["", " ", '{"user_id": "other", "cut']
    after = [rng.choice(junk) + end if rng.random() < 0.15 else "" for _ in range(8)]

    def content(rows):
        lines = ((line(row) + end if row else "") + extra for row, extra in zip(rows, after, strict=True))
        return (mark + head + "".join(lines)).encode(encoding.replace("16", "16-le"))

    return f"a.{format_}{rng.choice(['', '', '.gz'])}", encoding, content


def case(rng, command):
    """The log, its rows before and after, and the erasure."""
    if command == "forget":
        users = rng.choice([["user-1", "user-10", "user-2"], ["42", "420", "4"]])
        rows = [
            {"user_id": user, "ts": NEW, "event": "x", "note": rng.choice(NOTES)} for user in rng.sample(users * 3, 8)
        ]
        after = [None if row["user_id"] == users[0] else dict(row) for row in rows]
        for row, new in zip(rows, after, strict=True):
            if new and users[0] == "user-1" and rng.random() < 0.3:
                row["note"], new["note"] = row["note"] + " ask user-1", row["note"] + " ask [forgotten]"
        return "outcomes", rows, after, (forgetting, users[0])
    rows = [
        {"case_id": f"c{at}", "ts": rng.choice([OLD, NEW]), "output": rng.choice(NOTES), "note": rng.choice(NOTES)}
        for at in range(8)
    ]
    after = [row | {"output": None} if row["ts"] == OLD and row["output"] else row for row in rows]
    return "trials", rows, after, (expiring, date(2021, 1, 1))


@pytest.mark.parametrize("command", ["forget", "expire"])
@pytest.mark.parametrize("format_", ["csv", "jsonl"])
def test_a_text_file_becomes_the_one_meant_or_stays_as_it_was(project, format_, command):
    refused = []
    for seed in range(15):
        rng = random.Random(f"{format_}{command}{seed}")
        log, rows, after, erasure = case(rng, command)
        name, encoding, content = text_file(rng, format_, rows[0])
        pack, unpack = (gzip.compress, gzip.decompress) if name.endswith(".gz") else (bytes, bytes)
        project.write("liftgate.yaml", {"logs": {log: {"encoding": encoding}}})
        path = project.write(f"logs/{log}/{name}", pack(content(rows)))
        try:
            run(project, *erasure)
        except LiftgateError as error:
            refused.append(str(error))
            after = rows
        assert unpack(path.read_bytes()) == content(after), seed
        assert list(path.parent.iterdir()) == [path], seed
        path.unlink()
    assert all(message.startswith(f"logs/{log}/a.") for message in refused)
    assert len(refused) <= 1, refused


@pytest.mark.parametrize("command", ["forget", "expire"])
def test_a_parquet_file_keeps_its_other_rows_types_and_metadata(project, command):
    texts = [pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.dictionary(pa.int32(), pa.string())]
    further = [
        Decimal("1.10"),
        2**63 - 1,
        [1.5, None],
        {"a": {"b": "c"}},
        datetime.fromisoformat("9999-12-31"),
        b"\xff",
    ]
    for seed in range(10):
        rng = random.Random(f"{command}{seed}")
        log, rows, after, erasure = case(rng, command)
        extra = {f"x{at}": value for at, value in enumerate(rng.sample(further, 3))}
        table = pa.Table.from_pylist([row | extra for row in rows])
        types = [pa.field(one.name, rng.choice(texts)) if one.name in rows[0] else one for one in table.schema]
        table = table.cast(pa.schema(types, {"owner": "billing"}))
        path = project.write(f"logs/{log}/a.parquet", b"")
        pq.write_table(
            table, path, compression="none", row_group_size=rng.choice([3, 8]), use_deprecated_int96_timestamps=seed % 2
        )
        schema = pq.read_schema(path)
        run(project, *erasure)
        found = pq.ParquetFile(path, coerce_int96_timestamp_unit="us").read()
        assert pq.read_schema(path).equals(schema, check_metadata=True), seed
        meant = pa.Table.from_pylist([row | extra for row in after if row]).cast(table.schema)
        assert found.to_pylist() == meant.to_pylist(), seed
        assert b"user-1" not in path.read_bytes().replace(b"user-10", b""), seed


def test_an_escaped_quote_takes_no_neighbour(project):
    lines = [f"user-{n},{NEW},x,{note}\n" for n, note in enumerate(['"ok"', r'"it is 13\""', "", "", '"ok"'])]
    path = project.write("logs/outcomes/a.csv", HEADER + "".join(lines))
    run(project, forgetting, "user-1")
    assert path.read_text() == HEADER + "".join(lines[:1] + lines[2:])


ROWS = [{"user_id": user, "ts": NEW, "event": "x"} for user in ("user-0", "user-1", "42")]
UNSAFE = {
    "unclosed.csv": f'{HEADER}user-1,{NEW},x,"open\n42,{NEW},x,\nuser-3,{NEW},x,\n',
    "closed_later.csv": f'{HEADER}user-1,{NEW},x,"open\n42,{NEW},x,\nuser-3,{NEW},x,13"\nuser-4,{NEW},x,\n',
    "array.json": json.dumps(ROWS),
    "array_of_lines.json": "[\n" + ",\n".join(map(json.dumps, ROWS)) + "\n]\n",
    "indented.json": json.dumps(ROWS, indent=2),
    "run_together.jsonl": "".join(map(json.dumps, ROWS)) + "\n",
    "undeclared_utf16.csv": f"{HEADER}user-1,{NEW},x,\n42,{NEW},x,\n".encode("utf-16"),
}


@pytest.mark.parametrize("user", ["user-1", "42"])
@pytest.mark.parametrize("name", UNSAFE)
def test_a_file_that_cannot_be_rewritten_safely_is_refused_before_any_change(project, name, user):
    files = [project.write("logs/outcomes/a.parquet", ROWS)]
    files.append(project.write(f"logs/outcomes/{name}", UNSAFE[name]))
    before = [path.read_bytes() for path in files]
    with pytest.raises(LiftgateError, match=f"logs/outcomes/{name}"):
        run(project, forgetting, user)
    assert [path.read_bytes() for path in files] == before
    assert not (project.root / "logs/forgotten").exists()


@pytest.mark.parametrize("rest", ['"note": "x", "note": "user-1"', '"user-1": 1'])
def test_an_id_that_the_reader_passes_over_is_not_left_in_silence(project, rest):
    project.write("logs/outcomes/a.jsonl", f'{{"user_id": "a"}}\n{{"user_id": "b", {rest}}}\n')
    with pytest.raises(LiftgateError, match="line 2: names the user"):
        run(project, forgetting, "user-1")


def test_a_ragged_row_goes_only_if_it_is_the_users(project):
    kept = "".join(f"{n},{NEW},x,\n" for n in range(9)) + f"7,{NEW},x,42,more\n"
    path = project.write("logs/outcomes/a.csv", f"{HEADER}{kept}42,{NEW},x,a,b\n42.0,{NEW},x,\n")
    run(project, forgetting, "42.0")
    assert path.read_text() == HEADER + kept


def test_only_the_column_that_a_run_reads_names_the_user(project):
    project.write("liftgate.yaml", {"logs": {"outcomes": {"columns": {"user_id": "customer"}}}})
    path = project.write("logs/outcomes/a.csv", "customer,user_id\n7,42\n42,7\n")
    run(project, forgetting, "42")
    assert path.read_text() == "customer,user_id\n7,42\n"


def test_an_id_is_blotted_however_json_wrote_it(project):
    def rows(user):
        inner = {"to": f"Hi,\n{user}", "not": "josé-1é", "n": 1.5}
        return [{"invocation_id": "i", "arguments": json.dumps(inner), "nested": inner, "cut": json.dumps(inner)[:-4]}]

    parquet = project.write("logs/tool_calls/a.parquet", rows("josé-1"))
    lines = project.write("logs/tool_calls/b.jsonl", json.dumps(rows("josé-1")[0]))
    run(project, forgetting, "josé-1")
    assert pq.read_table(parquet).to_pylist() == rows("[forgotten]")
    assert lines.read_text() == json.dumps(rows("[forgotten]")[0])


def test_text_that_cannot_be_dated_is_reported(project):
    project.write("logs/trials/a.jsonl", '{"ts": "soon", "output": "a"}\n[{"ts": "2020-01-01", "output": "b"}]\n')
    _, (warning,) = run(project, expiring, date(2021, 1, 1))
    assert "2 lines whose time cannot be read, in logs/trials/a.jsonl" in warning
