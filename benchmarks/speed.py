"""Times Liftgate against baseline.py in one sitting, and prints a Markdown table.

For example, `speed.py --cases baseline day --rounds 1` times one more day once. Each timing is also told as it comes.
"""

import argparse
import compileall
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path
from statistics import median

from looks import timed_look
from make_project import last_logged_day
from stores import in_s3
from timing import LAST_DAY, Project, Saved, Timing, timed
from workloads import WIDE_DAYS, generated

HERE = Path(__file__).parent
DAY_BEFORE = LAST_DAY - timedelta(1)
BASELINE, FIRST, DAY, NOTHING = "The baseline", "First run", "One more day", "Nothing new"
CASES = ("baseline", "first", "day", "s3", "canary", "finished", "wide", "small_files", "measures")
CASES += ("golden_set", "questions", "ten_experiments", "tenfold")
MEASURED_ONCE = ("tenfold",)
GOLDEN_SET = "kind: offline\narms: [v1, v2]\nguardrails: {pass_rate: {absolute: 0.1}}\n"
QUESTIONS = {
    "`explore` with a new metric": ("explore", "--metric", "{mean: {from: model_calls, value: output_tokens}}"),
    "`explain` of the cost": ("explain", "cost_per_session"),
    "`explain` of the latency": ("explain", "p95_turn_latency"),
    "`conversations`, 20 with a handoff": ("conversations", "--where", "event = 'handoff'"),
}

Rows = Iterator[tuple[str, str | None, Timing]]
"""The name of each row of the table, the row that it is compared with, and its timing."""


@dataclass
class Sitting:
    """Has a method for each case."""

    folder: Path
    users: int
    memory_limit: str
    tenfold_memory_limit: str

    def baseline(self) -> Rows:
        yield BASELINE, None, timed(HERE / "baseline.py", generated(self.folder, self.users))

    def first(self) -> Rows:
        project = self._project(self.users)
        yield FIRST, BASELINE, project.run()
        yield NOTHING, BASELINE, project.run()

    def day(self) -> Rows:
        yield DAY, BASELINE, self._yesterday.restore().next_day().run()

    def s3(self) -> Rows:
        """Needs seaweedfs."""
        with in_s3(self._yesterday.restore()) as upload:
            upload(project := self._yesterday.project).run()
            yield f"{DAY}, from a local S3 server", DAY, upload(project.next_day()).run()

    def canary(self) -> Rows:
        yield "A canary's look, with 15 more minutes of logs", DAY, timed_look(self._yesterday.restore())

    def finished(self) -> Rows:
        yield f"{DAY} with 100 finished tests", DAY, self._yesterday_with_finished.restore().next_day().run()

    def wide(self) -> Rows:
        project = self._project(self.users // 100, "wide", last_logged_day(WIDE_DAYS))
        yield f"180 days, 10 arms, 50 metrics, {self.users // 100:,} users", BASELINE, project.run()

    def small_files(self) -> Rows:
        daily = f"{self.users // 100:,} users in a file a day"
        for name in ("users", "small_files"):
            project = self._project(self.users // 100, name, DAY_BEFORE)
            timings = {FIRST: project.run(), DAY: project.next_day().run(), NOTHING: project.run()}
            files = sum(1 for _ in project.source.glob("logs/*/*/*"))
            for run, timing in timings.items():
                if name == "users":
                    yield f"{run}, {daily}", None, timing
                else:
                    yield f"{run}, the same in {files:,} files", f"{run}, {daily}", timing

    def measures(self) -> Rows:
        design = generated(self.folder, self.users, "twenty_measures")
        yield "Twenty measures", FIRST, self._project(self.users).add(design).run()

    def golden_set(self) -> Rows:
        """A pull request's run: a second candidate is recorded in a project that has run before."""
        shutil.rmtree(root := self.folder / "golden_set", ignore_errors=True)
        (root / "experiments").mkdir(parents=True)
        (root / "logs/trials").mkdir(parents=True)
        (root / "experiments/golden.yaml").write_text(GOLDEN_SET)
        for row, arm in (("First run, a golden set's baseline", "v1"), ("A golden set of 60 recorded cases", "v2")):
            trials = (f"golden,{arm},{case},2026-03-02T10:00:00Z,{int(case % 10 > 0)}\n" for case in range(60))
            (root / f"logs/trials/{arm}.csv").write_text("experiment,arm,case_id,ts,score\n" + "".join(trials))
            yield row, None, timed("-m", "liftgate", "run", "--project", root)

    def questions(self) -> Rows:
        (project := self._project(self.users)).run()
        for row, (command, *options) in QUESTIONS.items():
            yield row, BASELINE, timed("-m", "liftgate", command, "triage", *options, "--project", project.root)

    def ten_experiments(self) -> Rows:
        designs = generated(self.folder, self.users, "more_designs")
        yield "Ten experiments", FIRST, self._project(self.users).add(designs).run()

    def tenfold(self) -> Rows:
        project = Project(generated(self.folder, self.users, "tenfold"), memory_limit=self.tenfold_memory_limit)
        yield f"{10 * self.users:,} users", FIRST, project.run()

    def _project(self, users: int, name: str = "users", through: date = LAST_DAY) -> Project:
        return Project(generated(self.folder, users, name), through, memory_limit=self.memory_limit)

    @cached_property
    def _yesterday(self) -> Saved:
        project = self._project(self.users, through=DAY_BEFORE)
        project.run()
        return project.save("yesterday")

    @cached_property
    def _yesterday_with_finished(self) -> Saved:
        project = self._yesterday.restore().add(generated(self.folder, 500, "finished"))
        project.run()
        return project.save("yesterday-with-finished")


def print_table(rounds: list[dict[str, Timing]], against: dict[str, str | None]) -> None:
    """Each ratio is taken within a round. A row whose comparison was not run has none."""
    print("| Case | Seconds | CPU seconds | Against | Ratio | Range | Peak GB |\n|---|---|---|---|---|---|---|")
    for row, other in against.items():
        timings = [one[row] for one in rounds if row in one]
        ratios = [one[row].seconds / one[other].seconds for one in rounds if row in one and other in one]
        compared = f"{other} | {median(ratios):.2f} | {min(ratios):.2f} to {max(ratios):.2f}" if ratios else "| |"
        seconds = f"{median(one.seconds for one in timings):.1f} | {median(one.cpu_seconds for one in timings):.1f}"
        print(f"| {row} | {seconds} | {compared} | {max(one.peak_gb for one in timings):.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--users", type=int, default=1_000_000, help="the size, which most cases scale with")
    parser.add_argument("--folder", type=Path, default=Path("data/bench"), help="where generated logs are kept")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES, help="what to time")
    parser.add_argument("--rounds", type=int, default=3, help="a single timing can be off by a third")
    parser.add_argument("--memory-limit", default="1500MB", help="memory_limit in liftgate.yaml")
    parser.add_argument("--tenfold-memory-limit", default="2500MB", help="the same, for ten times the users")
    given = parser.parse_args()
    # As an installed package is, whatever PYTHONDONTWRITEBYTECODE says.
    compileall.compile_dir(HERE.parent / "pipeline", quiet=1)
    sitting = Sitting(given.folder.resolve(), given.users, given.memory_limit, given.tenfold_memory_limit)
    rounds: list[dict[str, Timing]] = [{} for _ in range(given.rounds)]
    against: dict[str, str | None] = {}
    for timings in rounds:
        for case in given.cases:
            if case not in MEASURED_ONCE or timings is rounds[-1]:
                for row, other, timing in getattr(sitting, case)():
                    timings[row], against[row] = timing, other
                    print(f"{row}: {timing.seconds:.1f} s, {timing.peak_gb:.1f} GB", file=sys.stderr)
    print_table(rounds, against)


if __name__ == "__main__":
    main()
