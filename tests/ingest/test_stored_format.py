"""Raw rows outlive an edit to the code, unless the edit changes how files are read."""

import hashlib

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.design.project import load_project
from liftgate.design.settings import LogSettings
from liftgate.ingest.readers import read_batches
from liftgate.ingest.typed_rows import FILE_SLOTS, Reading, TypedRows
from liftgate.logs.files import LogFile
from liftgate.warehouse import working
from liftgate.warehouse.engines.choice import engine_of
from liftgate.warehouse.sync import sync_log

READING_SQL = {
    1: "7c60dd70ede89e9f",
    2: "926d980b065af798",
    3: "c95077af871752cb",
    4: "7e890aa7e7cbdadf",
    5: "0df7c4b99fb72ea2",
    6: "c7f353710338e04c",
    7: "56e4b588a1988afe",
    8: "81e7499576efed08",
    9: "8a76cd1d1eb7210e",
    10: "a54ece073edada11",
    11: "8d84eae535491dd3",
    12: "79f1809c30c92ca8",
    13: "e4ac0033538751e5",
    14: "efbda891fddcfc29",
    15: "9237548e1030316e",
    16: "557d199c7e085368",
    17: "6b23d9136fe62e7b",
    18: "61273c6a0428822d",
    19: "1c6bdf5b6712c835",
}
"""The digest of the SQL that reads files, by FORMAT_VERSION."""

UNUSUAL = {
    "columns": {"ts": "when"},
    "null_values": ["none", "-1"],
    "timestamp_format": "%d/%m/%Y",
    "timezone": "Asia/Tokyo",
    "decimal_separator": ",",
}
TYPES = [pa.string(), pa.int64(), pa.float64(), pa.binary(), pa.timestamp("ns"), pa.timestamp("us", "UTC")]


class Recording:
    def __init__(self, connection):
        self.connection, self.queries = connection, []

    def execute(self, query):
        self.queries.append(query)
        return self.connection.execute(query)


def files_of_every_kind(folder):
    names = sorted({"further", "arguments"}.union(*LOG_COLUMNS.values()))
    for number, type_ in enumerate(TYPES):
        pq.write_table(pa.table({name: pa.nulls(1, type_) for name in names}), folder / f"{number}.parquet")
    (folder / "a.csv").write_text(f"{','.join(names)}\n{','.join(names)}\n")
    (folder / "a.jsonl").write_text("{" + ", ".join(f'"{name}": 1' for name in names) + "}")
    return {at: LogFile(path, path.name, "") for at, path in enumerate(sorted(folder.iterdir()))}


def test_the_format_version_is_raised_when_files_are_read_in_another_way(tmp_path):
    files, recording = files_of_every_kind(tmp_path), Recording(duckdb.connect())
    for settings in (LogSettings(), LogSettings.model_validate(UNUSUAL)):
        for batch in read_batches(recording, None, files, settings):
            for log in LOG_COLUMNS:
                reading = Reading(log, settings, ["further"], [("salt", "hash")], ["a"])
                recording.queries.append(TypedRows(reading, batch).raw_rows("users"))
    sql = " ".join(" ".join([FILE_SLOTS, *recording.queries]).replace(str(tmp_path), "").split())
    digest = hashlib.sha256(sql.encode()).hexdigest()[:16]
    assert READING_SQL.get(working.FORMAT_VERSION) == digest, (
        "Stored rows may differ from those that this code would read. "
        f"Raise FORMAT_VERSION in warehouse/working.py, and add it to READING_SQL with {digest}."
    )


def files_read(project):
    engine = engine_of(load_project(project.folder))
    try:
        return sync_log(engine, "outcomes").files_read
    finally:
        engine.close()


def test_only_a_new_format_makes_a_run_read_its_files_again(project, monkeypatch):
    project.write("experiments/t.yaml", "kind: online")
    project.write("logs/outcomes/a.csv", "user_id,ts,event\nu,2026-03-02,handoff\n")
    assert files_read(project) == 1

    monkeypatch.setattr(working, "code_digest", lambda: "edited")
    assert files_read(project) == 0

    monkeypatch.setattr(working, "FORMAT_VERSION", working.FORMAT_VERSION + 1)
    assert files_read(project) == 1

    monkeypatch.setattr(working, "SCHEMA", working.SCHEMA + "create table state.further (id int);")
    assert files_read(project) == 1
