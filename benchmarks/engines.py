"""Times DuckDB and Spark on the same logs, in one sitting: engines.py [FOLDER] [USERS...].

Prints a Markdown table. The first run lacks the newest day's files, which the second adds.
"""

import sys
from datetime import timedelta
from pathlib import Path

import duckdb
import yaml

from speed import LAST_DAY, Project, generated


def run_twice(source: Path, engine: str) -> tuple[float, float, tuple[object, ...]]:
    project = Project(source, LAST_DAY - timedelta(1))
    settings = project.root / "liftgate.yaml"
    given = {"engine": engine, "spark": {"options": {"spark.driver.memory": "8g"}}}
    settings.write_text(yaml.safe_dump(yaml.safe_load(settings.read_text()) | given))
    first = project.run(LAST_DAY - timedelta(1))
    project.deliver(LAST_DAY)
    second = project.run()
    with duckdb.connect(project.root / "liftgate.duckdb", read_only=True) as published:
        (result,) = published.sql("select decision, control_units, round(diff, 10) from latest_decisions").fetchall()
    return first.seconds, second.seconds, result


def main(folder: Path, sizes: list[int]) -> None:
    print("| Users | Run | DuckDB, seconds | Spark, seconds | Ratio |\n|---|---|---|---|---|")
    for users in sizes:
        duck, spark = (run_twice(generated(folder, users), engine) for engine in ("duckdb", "spark"))
        assert duck[2] == spark[2], (duck, spark)
        for at, run in enumerate(("First", "One more day")):
            print(f"| {users:,} | {run} | {duck[at]:.0f} | {spark[at]:.0f} | {spark[at] / duck[at]:.1f} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "data/bench").resolve(), list(map(int, sys.argv[2:])) or [10**5, 10**6])
