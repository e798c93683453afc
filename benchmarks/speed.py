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

import yaml

HERE = Path(__file__).parent
LAST_DAY = date(2026, 3, 18)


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


def main(users: int, folder: Path) -> None:
    # As an installed package is, whatever PYTHONDONTWRITEBYTECODE says.
    compileall.compile_dir(HERE.parent / "pipeline", quiet=1)
    large, small = generated(folder, users), generated(folder, users // 10)
    baseline, project = timed(HERE / "baseline.py", large), Project(large)
    first, idle = project.run(), project.run()

    def report(case: str, timing: Timing, against: str, other: Timing) -> None:
        ratio = f"{timing.seconds / other.seconds:.2f} × {against}"  # noqa: RUF001
        print(f"| {case} | {timing.seconds:.1f} | {ratio} | {timing.peak_gb:.1f} |", flush=True)

    print("| Case | Seconds | Ratio | Peak GB |\n|---|---|---|---|")
    report("The baseline", baseline, "baseline", baseline)
    report("First run", first, "baseline", baseline)
    report("Nothing new", idle, "baseline", baseline)
    project = Project(large, LAST_DAY - timedelta(1))
    project.run(LAST_DAY - timedelta(1))
    project.deliver(LAST_DAY)
    report("One more day", project.run(), "baseline", baseline)
    tenth = Project(small).run()
    report("First run, against a tenth of the rows", first, f"a tenth ({tenth.seconds:.1f} s)", tenth)
    report("Ten experiments", Project(large).add_designs().run(), "first run", first)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000, Path(sys.argv[2] if sys.argv[2:] else "data/bench").resolve())
