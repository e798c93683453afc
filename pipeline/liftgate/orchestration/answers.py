"""The recorded trials of a suite, from any file, for grading."""

from datetime import UTC, datetime

from liftgate.agent.shadow.sampling import is_sampled
from liftgate.design.offline import Case, OfflineDesign
from liftgate.design.project import Folder
from liftgate.design.shadow import ShadowDesign
from liftgate.errors import LiftgateError
from liftgate.evals.ledger import Row
from liftgate.orchestration.run import locked_run
from liftgate.progress import Progress
from liftgate.warehouse.suite_marts import read_answers


def recorded_answers(folder: Folder, name: str, progress: Progress) -> list[tuple[Row, Case]]:
    with locked_run(folder, datetime.now(UTC).date(), progress) as run:
        run.project.design(name, OfflineDesign)
        run.build()
        suite_id, suite = next(one for one in enumerate(run.plan.suites) if one[1].name == name)
        trials = read_answers(run.engine, suite_id)
    if not trials:
        raise LiftgateError(f"{name} has no successful trials to grade.")
    if lacking := sum(not trial["invocation_id"] for trial in trials):
        raise LiftgateError(f"{lacking:,} trials of {name} have no invocation_id, which a score needs to join them by.")
    if not any(trial["output"] for trial in trials):
        raise LiftgateError(f"The trials of {name} have no `output` to grade.")
    if isinstance(design := suite.design, ShadowDesign):
        trials = [one for one in trials if is_sampled("grade", one["case_id"], design.grade_rate)]
    listed = suite.cases or {}
    return [
        (
            trial,
            listed.get(trial["case_id"])
            or Case(
                trial["case_id"], trial["input"] or "", trial["expected_output"], suite.design.scoring_criteria, {}
            ),
        )
        for trial in trials
    ]
