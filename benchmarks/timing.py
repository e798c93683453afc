"""Timing a Python command, and a run of a project whose logs were generated."""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import yaml

from make_project import last_logged_day

LAST_DAY = last_logged_day(14)


@dataclass
class Timing:
    seconds: float
    cpu_seconds: float
    peak_gb: float


def timed(*arguments: object) -> Timing:
    # Otherwise the command would wait for the disk to take what was written to prepare it.
    os.sync()
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    errors = process.stderr.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(errors or f"{arguments} ended with the status {status}.")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Timing(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, peak_bytes / 1e9)


class Project:
    """A fresh project whose log files are links to the generated ones. It replaces the one before it."""

    def __init__(self, source: Path, through: date = LAST_DAY, **settings: Any) -> None:
        self.source, self.root, self.day = source, source.parent / "project", through
        shutil.rmtree(self.root, ignore_errors=True)
        self.add(source)
        given = yaml.safe_load((source / "liftgate.yaml").read_text())
        (self.root / "liftgate.yaml").write_text(yaml.safe_dump(given | settings))

    def add(self, source: Path) -> "Project":
        """Adds the designs of a generated project, and its logs so far."""
        shutil.copytree(source / "experiments", self.root / "experiments", dirs_exist_ok=True)
        self._link(source, "*")
        return self

    def next_day(self) -> "Project":
        self.day = self.day + timedelta(1)
        self._link(self.source, str(self.day))
        return self

    def _link(self, source: Path, days: str) -> None:
        for folder in source.glob(f"logs/*/day={days}"):
            if folder.name <= f"day={self.day}":
                (links := self.root / folder.relative_to(source)).mkdir(parents=True, exist_ok=True)
                for file in folder.iterdir():
                    (links / file.name).symlink_to(file)

    def save(self, name: str) -> "Saved":
        shutil.rmtree(copy := self.root.with_name(name), ignore_errors=True)
        shutil.copytree(self.root, copy, symlinks=True)
        return Saved(self, copy, self.day)

    def run(self, time_of_day: str = "") -> Timing:
        return timed("-m", "liftgate", "run", "--project", self.root, "--as-of", f"{self.day}{time_of_day}")


@dataclass
class Saved:
    project: Project
    copy: Path
    day: date

    def restore(self) -> Project:
        """Into the folder that it came from, because dbt would parse its models again in another."""
        shutil.rmtree(self.project.root, ignore_errors=True)
        shutil.copytree(self.copy, self.project.root, symlinks=True)
        self.project.day = self.day
        return self.project
