"""Times `liftgate forget` against a first run, on many small files: forget.py [FILES]."""

import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from timing import timed

USERS_IN_A_FILE = 10
DESIGN = """
kind: online
start: 2026-03-02
end: 2026-03-15
arms: {control: 0.5, treatment: 0.5}
outcome_window: 24h
primary: thanks
metrics:
  thanks: {numerator: {count: thanks}, denominator: turns, better: higher}
"""


def write_project(root: Path, files: int) -> None:
    """Each user is in one file of each of three logs."""
    (root / "experiments").mkdir()
    (root / "experiments/test.yaml").write_text(DESIGN)
    for number in range(files // 3):
        ts = datetime(2026, 3, 2, 12, tzinfo=UTC) + timedelta(number % 14)
        logs = {"exposures": [], "model_calls": [], "outcomes": []}
        for at in range(USERS_IN_A_FILE):
            user, turn = (
                {"user_id": f"user-{number}-{at}", "ts": ts},
                {"invocation_id": f"turn-{number}-{at}", "ts": ts},
            )
            logs["exposures"].append(user | turn | {"experiment": "test", "arm": ("control", "treatment")[at % 2]})
            logs["model_calls"].append(turn | {"input_tokens": 100})
            logs["outcomes"].append(user | {"event": "thanks" if at % 3 else "handoff"})
        for log, rows in logs.items():
            (root / "logs" / log).mkdir(parents=True, exist_ok=True)
            pq.write_table(pa.Table.from_pylist(rows), root / f"logs/{log}/{number}.parquet")


def main(files: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_project(Path(folder), files)
        run = timed("-m", "liftgate", "run", "--project", folder).seconds
        forget = timed("-m", "liftgate", "forget", "user-0-0", "--yes", "--project", folder).seconds
    print(f"{files:,} files: a first run takes {run:.1f} s and forget {forget:.1f} s, a ratio of {forget / run:.2f}.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 6_000)
