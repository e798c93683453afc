"""The logs of what the runner did, beside the trials themselves."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout

from liftgate.design.basis import file_digests
from liftgate.design.project import Folder
from liftgate.logs.records import Record, read_records


@dataclass(frozen=True)
class EvalRun(Record):
    """Logged as it starts and as it ends."""

    log = "eval_runs"
    run_id: str
    status: str
    detail: str
    epoch: int
    """Rises with each fresh start in the project."""
    files: str
    """JSON: the digest of the golden set and of each module of the project that it ran."""
    runs: int = 0
    runs_reused: int = 0
    runs_saved: int = 0
    cost_usd: float | None = None
    saved_usd: float | None = None

    @property
    def ended_us(self) -> float:
        return self.recorded_at.timestamp() * 1e6


@dataclass(frozen=True)
class MutantResult(Record):
    log = "mutation_results"
    arm: str
    variant_digest: str
    mutant: str
    change: str
    original_score: float
    mutant_score: float
    p_value: float
    is_killed: bool


@dataclass(frozen=True)
class RelationResult(Record):
    log = "relation_results"
    arm: str
    variant_digest: str
    relation: str
    cases: int
    violation_rate: float
    ci_low: float
    ci_high: float
    self_disagreement: float
    verdict: str
    example_case: str | None


def edited_files(folder: Folder, runs: Sequence[EvalRun]) -> dict[str, list[str]]:
    """By experiment, those that changed after its last run."""
    known = {run.experiment: json.loads(run.files) for run in runs}
    return {
        name: [label for label, now in file_digests(folder, own).items() if now != own[label]]
        for name, own in known.items()
    }


def runner_lock(folder: Folder) -> Path:
    return folder.state / "eval.lock"


def read_eval_runs(folder: Folder) -> list[EvalRun]:
    """Each run's newest state, oldest run first. One that was killed never logged its end."""
    runs = list({run.run_id: run for run in read_records(folder, EvalRun)}.values())
    is_alive = False
    if runs and runs[-1].status == "running" and runner_lock(folder).exists():
        try:
            with FileLock(runner_lock(folder), timeout=0):
                pass
        except Timeout:
            is_alive = True
    killed = "It was stopped. Run `liftgate eval` again to go on."
    return [
        replace(run, status="failed", detail=killed)
        if run.status == "running" and not (is_alive and run is runs[-1])
        else run
        for run in runs
    ]
