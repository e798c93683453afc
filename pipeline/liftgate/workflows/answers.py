"""The recorded trials of a golden set, from any file, and grading them."""

from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from liftgate.agent.shadow.sampling import is_sampled
from liftgate.decide.wording import counted
from liftgate.design.cases import Case
from liftgate.design.fields import fold
from liftgate.design.offline import OfflineDesign
from liftgate.design.project import Folder, Project
from liftgate.design.shadow import ShadowDesign
from liftgate.errors import LiftgateError
from liftgate.evals.ledger import Row
from liftgate.evals.session import complete, runner_for
from liftgate.logs.writer import read_rows
from liftgate.progress import Progress
from liftgate.warehouse.golden_set_marts import read_answers
from liftgate.workflows.run import locked_run


def recorded_answers(folder: Folder, name: str, progress: Progress) -> list[tuple[Row, Case]]:
    """The failed ones too."""
    with locked_run(folder, datetime.now(UTC).date(), progress) as run:
        run.project.design(name, OfflineDesign)
        if name in run.archived:
            raise LiftgateError(
                f"{name} is archived, so new scores would not count. Run `liftgate archive {name} --undo`."
            )
        run.build()
        golden_set_id = [planned.name for planned in run.plan.golden_sets].index(name)
        golden_set = run.plan.golden_sets[golden_set_id]
        trials = read_answers(run.engine, golden_set_id)
    calls = _logged_tool_calls(folder, {trial["invocation_id"] for trial in trials})
    for trial in trials:
        trial["tool_calls"] = calls.get(trial["invocation_id"], trial["tool_calls"])
    if not any(trial["status"] == "ok" for trial in trials):
        raise LiftgateError(f"{name} has no successful trials to grade.")
    if lacking := sum(not trial["invocation_id"] for trial in trials if trial["status"] == "ok"):
        raise LiftgateError(f"{lacking:,} trials of {name} have no invocation_id, which a score needs to join them by.")
    if not any(trial["output"] or trial["tool_calls"] for trial in trials):
        raise LiftgateError(f"The trials of {name} have no `output` to grade.")
    if isinstance(design := golden_set.design, ShadowDesign):
        trials = [trial for trial in trials if is_sampled("grade", trial["case_id"], design.grade_rate)]
    listed, criteria = golden_set.cases or {}, golden_set.design.scoring_criteria

    def case_of(trial: Row) -> Case:
        id_ = trial["case_id"]
        return listed.get(id_) or Case(id_, trial["input"] or "", trial["expected_output"], criteria, {})

    return [(trial, case_of(trial)) for trial in trials]


def _logged_tool_calls(folder: Folder, ids: Collection[str]) -> dict[str, list[Row]]:
    """From the files that Liftgate wrote, which have the statuses that the warehouse leaves out, such as `refused`."""
    found: dict[str, dict[str, Row]] = defaultdict(dict)
    for place in (written := folder.own_rows("tool_calls"), *filter(Path.is_dir, written.glob("*"))):
        for row in read_rows(place, among=ids):
            found[row["invocation_id"]][row["call_id"] or str(row)] = row
    return {id_: sorted(calls.values(), key=lambda call: call["ts"]) for id_, calls in found.items()}


def grade_recorded(project: Project, name: str, grader: str | None, progress: Progress, max_cost: float | None) -> str:
    """By one grader, or by all of the design's. Returns what was done."""
    design, trials, said = project.design(name, OfflineDesign), recorded_answers(project.folder, name, progress), []
    baseline = defaultdict(list)
    for trial, case in trials:
        if trial["arm"] == fold(design.control):
            baseline[case.id].append(trial)
    names = [grader] if grader else list(filter(None, [design.grader, *design.graders])) or ["judge"]
    with runner_for(project, name, progress, max_cost=max_cost) as runner:
        for by in {fold(given): given for given in names}.values():
            wanted = [(row, case) for row, case in trials if row["status"] == "ok"]
            if is_pairwise := (grading := design.grading_of(by)) and grading.pairwise:
                wanted = [(row, case) for row, case in wanted if row["arm"] != fold(design.control)]
            # A score from elsewhere stands. One of Liftgate's own is renewed when its grader has changed.
            due = [
                (row, case)
                for row, case in wanted
                if fold(by) not in (row["graders"] or ()) or runner.grade_of(row, by)
            ]
            if due:
                runner.use_graders([by], [case for _, case in due])
                grade = partial(runner.grade_pairs, baseline, due) if is_pairwise else partial(runner.grade, due)
                complete(runner, grade)
            unscored = sum(runner.score(row, by) is None for row, _ in due)
            said.append(f"{len(wanted) - unscored:,} of {counted(len(wanted), 'trial')} have a score by {by}.")
    return " ".join([*said, *(f"Most often: {error}" for error, _ in runner.tally.errors.most_common(1))])
