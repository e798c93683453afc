"""Times DuckDB and Spark on the same logs in one sitting, and prints a Markdown table.

The first run lacks the newest day's files, which the second adds.
"""

import argparse
from datetime import timedelta
from pathlib import Path

import duckdb

from timing import LAST_DAY, Project
from workloads import generated

SETTINGS = {"duckdb": {"memory_limit": "1500MB"}, "spark": {"spark": {"options": {"spark.driver.memory": "8g"}}}}


def run_twice(source: Path, engine: str) -> tuple[float, float, tuple[object, ...]]:
    project = Project(source, LAST_DAY - timedelta(1), engine=engine, **SETTINGS[engine])
    first, second = project.run(), project.next_day().run()
    with duckdb.connect(project.root / "liftgate.duckdb", read_only=True) as published:
        (result,) = published.sql("select decision, control_units, round(diff, 10) from latest_decisions").fetchall()
    return first.seconds, second.seconds, result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--users", type=int, nargs="+", default=[100_000, 1_000_000], help="the sizes")
    parser.add_argument("--folder", type=Path, default=Path("data/bench"), help="where generated logs are kept")
    given = parser.parse_args()
    print("| Users | Run | DuckDB, seconds | Spark, seconds | Ratio |\n|---|---|---|---|---|")
    for users in given.users:
        duck, spark = (run_twice(generated(given.folder.resolve(), users), engine) for engine in SETTINGS)
        assert duck[2] == spark[2], (duck, spark)
        for at, run in enumerate(("First", "One more day")):
            print(f"| {users:,} | {run} | {duck[at]:.0f} | {spark[at]:.0f} | {spark[at] / duck[at]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
