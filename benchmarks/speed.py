"""Times Liftgate against baseline.py in one sitting: speed.py [USERS] [FOLDER].

Prints a Markdown table. Generated logs are kept in FOLDER, because making them takes longer than running them.
"""

import compileall
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from statistics import median

import yaml

HERE = Path(__file__).parent
LAST_DAY = date(2026, 3, 18)
# A single timing can be off by a third on a shared machine.
ROUNDS = 3
BASELINE, FIRST, TENTH, TEN = "The baseline", "First run", "A tenth of the rows", "Ten experiments"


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

    def add_designs(self) -> "Project":
        """Nine more designs on the same exposures. Each has a metric of its own, so none shares its estimates."""
        design = yaml.safe_load((self.source / "experiments/triage.yaml").read_text())
        for number in range(1, 10):
            metric = {"numerator": {"count": ["handoff", f"other_{number}"]}, "denominator": "turns", "better": "lower"}
            changes = {"logged_as": "triage", "metrics": design["metrics"] | {"own": metric}}
            (self.root / f"experiments/copy_{number}.yaml").write_text(
                yaml.safe_dump(design | changes, sort_keys=False)
            )
        return self

    def run(self, as_of: date = LAST_DAY) -> Timing:
        return timed("-m", "liftgate", "run", "--project", self.root, "--as-of", as_of)


def one_round(large: Path, small: Path) -> dict[str, Timing]:
    timings, project = {BASELINE: timed(HERE / "baseline.py", large)}, Project(large)
    timings[FIRST] = project.run()
    timings["Nothing new"] = project.run()
    project = Project(large, LAST_DAY - timedelta(1))
    project.run(LAST_DAY - timedelta(1))
    project.deliver(LAST_DAY)
    timings["One more day"] = project.run()
    timings[TENTH] = Project(small).run()
    timings[TEN] = Project(large).add_designs().run()
    return timings


def main(users: int, folder: Path) -> None:
    # As an installed package is, whatever PYTHONDONTWRITEBYTECODE says.
    compileall.compile_dir(HERE.parent / "pipeline", quiet=1)
    large, small = generated(folder, users), generated(folder, users // 10)
    rounds = [one_round(large, small) for _ in range(ROUNDS)]
    print("| Case | Seconds | Against | Ratio | Range | Peak GB |\n|---|---|---|---|---|---|")
    for case in rounds[0]:
        other = FIRST if case in (TENTH, TEN) else BASELINE
        seconds = median(one[case].seconds for one in rounds)
        ratios = [one[case].seconds / one[other].seconds for one in rounds]
        compared = f"{other} | {median(ratios):.2f} | {min(ratios):.2f} to {max(ratios):.2f}"
        peak_gb = max(one[case].peak_gb for one in rounds)
        print(f"| {case} | {seconds:.1f} | {'| |' if case == other else compared} | {peak_gb:.1f} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000, Path(sys.argv[2] if sys.argv[2:] else "data/bench").resolve())
