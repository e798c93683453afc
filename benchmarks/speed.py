"""Times Liftgate against baseline.py in one sitting: speed.py [USERS] [FOLDER].

Prints a Markdown table. Generated logs are kept in FOLDER, because making them takes longer than running them.
"""

import os
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import yaml

HERE = Path(__file__).parent
LAST_DAY, MID_TEST_DAY = date(2026, 3, 18), date(2026, 3, 14)
REPEATS = 3


@dataclass
class Timing:
    seconds: float
    peak_gb: float


def timed(*arguments: object) -> Timing:
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    errors = process.stderr.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(errors)
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Timing(time.perf_counter() - began, peak_bytes / 1e9)


def typical(timings: list[Timing]) -> Timing:
    return Timing(statistics.median(one.seconds for one in timings), max(one.peak_gb for one in timings))


def generated(folder: Path, users: int) -> Path:
    source = folder / f"users-{users}"
    if not source.exists():
        draft = folder / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        timed(HERE / "make_project.py", draft, users)
        draft.rename(source)
    return source


class Project:
    """A fresh project whose log files are links to the generated ones."""

    def __init__(self, source: Path, through: date = LAST_DAY) -> None:
        self.source, self.root = source, source.parent / "project"
        shutil.rmtree(self.root, ignore_errors=True)
        shutil.copytree(source / "experiments", self.root / "experiments")
        (self.root / "liftgate.yaml").write_text((source / "liftgate.yaml").read_text() + "memory_limit: 3GB\n")
        self.deliver(through)

    def deliver(self, through: date) -> None:
        for file in self.source.glob("logs/*/day=*/*"):
            link = self.root / file.relative_to(self.source)
            if file.parent.name <= f"day={through}" and not link.exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(file)

    def add_designs(self, own_windows: bool) -> "Project":
        """Nine more designs on the same exposures. Each has a metric of its own, so none shares its estimates."""
        design = yaml.safe_load((self.source / "experiments/triage.yaml").read_text())
        for number in range(1, 10):
            metric = {"numerator": {"count": ["handoff", f"other_{number}"]}, "denominator": "turns", "better": "lower"}
            changes = {"logged_as": "triage", "metrics": design["metrics"] | {"own": metric}}
            changes |= {"outcome_window": f"{72 - number}h"} if own_windows else {}
            (self.root / f"experiments/copy_{number}.yaml").write_text(
                yaml.safe_dump(design | changes, sort_keys=False)
            )
        return self

    def run(self, as_of: date = LAST_DAY) -> Timing:
        return timed("-m", "liftgate", "run", "--project", self.root, "--as-of", as_of)


def main(users: int, folder: Path) -> None:
    large, small = generated(folder, users), generated(folder, users // 10)
    baselines, firsts, idles = [], [], []
    for _ in range(REPEATS):
        baselines.append(timed(HERE / "baseline.py", large))
        project = Project(large)
        firsts.append(project.run())
        idles.append(project.run())
    baseline, first = typical(baselines), typical(firsts)

    def report(case: str, timing: Timing, against: str, other: Timing) -> None:
        ratio = f"{timing.seconds / other.seconds:.2f} × {against}"  # noqa: RUF001
        print(f"| {case} | {timing.seconds:.1f} | {ratio} | {timing.peak_gb:.1f} |", flush=True)

    print("| Case | Seconds | Ratio | Peak GB |\n|---|---|---|---|")
    report("The baseline", baseline, "baseline", baseline)
    report("First run", first, "baseline", baseline)
    report("Nothing new", typical(idles), "baseline", baseline)
    days = [MID_TEST_DAY + timedelta(later) for later in range((LAST_DAY - MID_TEST_DAY).days + 1)]
    project = Project(large, days[0] - timedelta(1))
    project.run(days[0] - timedelta(1))
    for day in days:
        project.deliver(day)
        report(f"One more day: {day}", project.run(day), "baseline", baseline)
    tenth = typical([Project(small).run() for _ in range(REPEATS)])
    report("First run, against a tenth of the rows", first, f"a tenth ({tenth.seconds:.1f} s)", tenth)
    report("Ten experiments", Project(large).add_designs(own_windows=False).run(), "first run", first)
    report("Ten experiments, ten windows", Project(large).add_designs(own_windows=True).run(), "first run", first)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000, Path(sys.argv[2] if sys.argv[2:] else "data/bench").resolve())
