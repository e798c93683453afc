"""The logs of what the runner did, beside the trials themselves."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout

from liftgate.design.calendar import instant_us
from liftgate.design.file_digests import file_digests
from liftgate.design.project import Folder
from liftgate.logs.records import Record, read_records


@dataclass(frozen=True)
class EvalRun(Record):
    """One row per `liftgate eval`.

    Logged as it starts and as it ends.
    """

    log = "eval_runs"
    run_id: str
    """The run's id."""
    status: str
    """running, completed or failed."""
    detail: str
    """What it did, or why it failed."""
    epoch: int
    """Rises with each fresh start in the project."""
    files: str
    """The digests of the golden set and of the files that the agent and the graders read, as JSON."""
    runs: int = 0
    """Trials that it ran."""
    runs_reused: int = 0
    """Trials that it took from other experiments."""
    runs_saved: int = 0
    """Those, plus the trials that stopping early made needless."""
    cost_usd: float | None = None
    """Of the agent and the judge. Null when a call's cost is not known."""
    saved_usd: float | None = None
    """runs_saved at this run's mean cost."""
    baseline: str | None = None
    """The commit that the first arm ran from, with `--baseline`."""

    @property
    def ended_us(self) -> float:
        return self.recorded_at.timestamp() * 1e6


@dataclass(frozen=True)
class CodeFiles(Record):
    """Files that one version of an agent's code was seen to read. A version's records add up."""

    log = "code_versions"
    code_digest: str
    owner: str
    """A digest of the agent's name and its variant."""
    files: str
    """Their digests, as JSON."""


@dataclass(frozen=True)
class MutantResult(Record):
    """One row per `liftgate mutate` and mutant."""

    log = "mutation_results"
    arm: str
    """The variant that was put to the test."""
    variant_digest: str
    """Its digest then."""
    mutant: str
    """The kind of change."""
    change: str
    """The change in words."""
    original_score: float
    """The variant's mean score."""
    mutant_score: float
    """The mutant's mean score."""
    p_value: float
    """By permuting trials within cases."""
    is_killed: bool
    """Whether the mutant is clearly worse, or breaks a hard contract that the variant keeps."""


@dataclass(frozen=True)
class RelationResult(Record):
    """One row per `liftgate relations` and relation."""

    log = "relation_results"
    arm: str
    """The variant that was put to the test."""
    variant_digest: str
    """Its digest then."""
    relation: str
    """permutation, perturbation, composition, or one of the design's."""
    cases: int
    """Changed inputs that were run."""
    violation_rate: float
    """The share whose answer breaks the relation."""
    ci_low: float
    """Lower bound of its 95% interval."""
    ci_high: float
    """Upper bound of that interval."""
    self_disagreement: float
    """The share on which two runs of the unchanged input disagree."""
    verdict: str
    """violated when clearly above that, else within noise, or holds when there is no violation."""
    example_case: str | None
    """A case that breaks it, though the agent is steady on it."""


def edited_files(folder: Folder, runs: Sequence[EvalRun]) -> dict[str, list[str]]:
    """By experiment, those that changed after its last run."""
    known = {run.experiment: json.loads(run.files) for run in runs}
    return {
        name: [label for label, now in file_digests(folder.root, then).items() if now != then[label]]
        for name, then in known.items()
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


def baseline_from_us(runs: Sequence[EvalRun], name: str) -> int:
    """Return when an experiment's evaluations began to have today's baseline commit, or 0 if they always had."""
    history = [run for run in runs if run.experiment == name]
    earlier = [run for run in history if run.baseline != history[-1].baseline]
    # A run is dated by its end.
    return instant_us(earlier[-1].recorded_at) if earlier and history[-1].baseline else 0
