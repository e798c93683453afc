"""The generated projects that the speed benchmarks run: workloads.py FOLDER NAME USERS.

Each is kept in FOLDER, because making it takes longer than running it.
"""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import groupby
from pathlib import Path
from typing import Any

import duckdb
import pyarrow.parquet as pq
import yaml

import make_project
from timing import timed

WIDE_DAYS, WIDE_ARMS, WIDE_METRICS = 180, 10, 50
FINISHED_TESTS = 100
# With four logs, that makes 1,440 files a day.
MINUTES_A_FILE = 4


def generated(folder: Path, users: int, name: str = "users") -> Path:
    """Made by another process, because a command's peak memory is never below that of the one that starts it."""
    if not (source := folder / f"{name}-{users}").exists():
        timed(__file__, folder, name, users)
    return source


def wide(draft: Path, users: int) -> None:
    """A long test with many arms and metrics. No two metrics are the same."""
    make_project.main(draft, users, WIDE_DAYS, WIDE_ARMS)
    design = _design(draft)
    for number in range(WIDE_METRICS - len(design["metrics"])):
        design["metrics"][f"own_{number}"] = _own_metric(number)
    _write_design(draft, "triage", design)


def more_designs(draft: Path, users: int) -> None:
    """Nine more designs on the same exposures. Each has a metric of its own, so none shares its estimates."""
    design = _design(generated(draft.parent, users))
    for number in range(1, 10):
        metrics = design["metrics"] | {"own": _own_metric(2 * number)}
        _write_design(draft, f"copy_{number}", design | {"logged_as": "triage", "metrics": metrics})


def twenty_measures(draft: Path, users: int) -> None:
    """The design with twenty different measures, of every source but scores, in place of its four metrics."""
    design = _design(generated(draft.parent, users))
    lookups, handoffs = "tool = 'lookup_order'", {"from": "outcomes", "where": "event = 'handoff'"}
    ratios = [
        ({"from": "tool_calls", "where": f"{lookups} and status <> 'ok'"}, {"from": "tool_calls", "where": lookups}),
        ({"from": "model_calls", "where": "input_tokens > 2000"}, "model_calls"),
        ({"from": "turns", "where": "latency_ms > 3000"}, "turns"),
        ({"from": "sessions", "where": "turns >= 3"}, "sessions"),
        (handoffs | {"distinct": "users"}, "users"),
        (handoffs | {"distinct": "sessions", "window": "1h"}, "sessions"),
        ({"from": "outcomes", "after": "24h"}, "sessions"),
    ]
    own = [{"numerator": top, "denominator": bottom} for top, bottom in ratios]
    own.append({"mean": {"from": "model_calls", "value": "output_tokens / input_tokens"}})
    own.append({"quantile": 0.95, "of": {"from": "sessions", "value": "cost_usd"}})
    design["metrics"] |= {f"own_{number}": one | {"better": "lower"} for number, one in enumerate(own)}
    _write_design(draft, "triage", design)


def finished(draft: Path, users: int) -> None:
    """Tests that ended in the year before the live one, each with users and log files of its own."""
    source = generated(draft.parent, users)
    design, db = _design(source), duckdb.connect()
    db.execute("set timezone = 'UTC'")
    for log in make_project.LOGS:
        db.execute(f"create table {log} as from read_parquet('{source}/logs/{log}/*/*', hive_partitioning = false)")
    for number in range(FINISHED_TESTS):
        name, earlier = f"finished_{number}", timedelta(45 + 3 * number)
        _write_design(draft, name, design | {key: design[key] - earlier for key in ("start", "end")})
        for log in make_project.LOGS:
            changes = {column: f"md5({column} || '{name}')" for column in _ids(db, log)}
            changes["ts"] = f"ts - interval {earlier.days} day"
            if log == "exposures":
                changes["experiment"] = f"if(experiment is null, null, '{name}')"
            _copy(db, log, changes, draft / f"logs/{log}/day={design['start'] - earlier}/{name}.parquet")


def tenfold(draft: Path, users: int) -> None:
    """Ten times the users: each file is written ten times, with another first digit in every id."""
    source = generated(draft.parent, users)
    shutil.copytree(source, draft, ignore=shutil.ignore_patterns("logs"))

    def repeat(file: Path) -> None:
        with duckdb.connect(config={"threads": 1}) as db:
            db.execute(f"create table one as from read_parquet('{file}', hive_partitioning = false)")
            for part in range(10):
                changes = {column: f"'{part}' || substr({column}, 2)" for column in _ids(db, "one")}
                _copy(db, "one", changes, draft / file.relative_to(source).with_stem(f"{file.stem}_{part}"))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(repeat, source.glob("logs/*/*/*")))


def small_files(draft: Path, users: int) -> None:
    """The same rows, in a file for every few minutes, as the Logger writes them."""
    source = generated(draft.parent, users)
    shutil.copytree(source, draft, ignore=shutil.ignore_patterns("logs"))
    for file in source.glob("logs/*/*/*"):
        (folder := draft / file.parent.relative_to(source)).mkdir(parents=True, exist_ok=True)
        rows, first = pq.ParquetFile(file).read().sort_by("ts"), 0
        for period, times in groupby(
            us // (MINUTES_A_FILE * 60 * 10**6) for us in rows["ts"].cast("int64").to_pylist()
        ):
            count = len(list(times))
            pq.write_table(rows.slice(first, count), folder / f"{period}_{file.name}", compression="zstd")
            first += count


def _own_metric(number: int) -> dict[str, Any]:
    events = [("handoff", "ticket_reopened")[number % 2], f"other_{number}"]
    return {"numerator": {"count": events}, "denominator": "turns", "better": "lower"}


def _design(source: Path) -> dict[str, Any]:
    return yaml.safe_load((source / "experiments/triage.yaml").read_text())


def _write_design(draft: Path, name: str, design: dict[str, Any]) -> None:
    (draft / "experiments").mkdir(parents=True, exist_ok=True)
    (draft / f"experiments/{name}.yaml").write_text(yaml.safe_dump(design, sort_keys=False))


def _ids(db: duckdb.DuckDBPyConnection, table: str) -> list[str]:
    return [column for column in db.table(table).columns if column.endswith("_id")]


def _copy(db: duckdb.DuckDBPyConnection, table: str, changes: dict[str, str], file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    replaced = ", ".join(f"{sql} as {column}" for column, sql in changes.items())
    db.execute(f"copy (select * replace ({replaced}) from {table}) to '{file}' (compression zstd, compression_level 1)")


MAKERS = {"users": make_project.main} | {
    make.__name__: make for make in (wide, more_designs, twenty_measures, finished, tenfold, small_files)
}


def main(folder: Path, name: str, users: int) -> None:
    shutil.rmtree(draft := folder / f"draft-{name}", ignore_errors=True)
    MAKERS[name](draft, users)
    draft.rename(folder / f"{name}-{users}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2], int(sys.argv[3]))
