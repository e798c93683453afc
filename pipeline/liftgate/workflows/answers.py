"""The recorded trials of a golden set, from any file, for grading."""

from datetime import UTC, datetime

from liftgate.agent.shadow.sampling import is_sampled
from liftgate.design.offline import Case, OfflineDesign
from liftgate.design.project import Folder
from liftgate.design.shadow import ShadowDesign
from liftgate.errors import LiftgateError
from liftgate.evals.ledger import Row
from liftgate.progress import Progress
from liftgate.warehouse.golden_set_marts import read_answers
from liftgate.workflows.run import locked_run


def recorded_answers(folder: Folder, name: str, progress: Progress) -> list[tuple[Row, Case]]:
    with locked_run(folder, datetime.now(UTC).date(), progress) as run:
        run.project.design(name, OfflineDesign)
        if name in run.archived:
            raise LiftgateError(
                f"{name} is archived, so new scores would not count. Run `liftgate archive {name} --undo`."
            )
        run.build()
        golden_set_id, golden_set = next(one for one in enumerate(run.plan.golden_sets) if one[1].name == name)
        trials = read_answers(run.engine, golden_set_id)
    if not trials:
        raise LiftgateError(f"{name} has no successful trials to grade.")
    if lacking := sum(not trial["invocation_id"] for trial in trials):
        raise LiftgateError(f"{lacking:,} trials of {name} have no invocation_id, which a score needs to join them by.")
    if not any(trial["output"] for trial in trials):
        raise LiftgateError(f"The trials of {name} have no `output` to grade.")
    if isinstance(design := golden_set.design, ShadowDesign):
        trials = [one for one in trials if is_sampled("grade", one["case_id"], design.grade_rate)]
    listed = golden_set.cases or {}
    return [
        (
            trial,
            listed.get(trial["case_id"])
            or Case(
                trial["case_id"], trial["input"] or "", trial["expected_output"], golden_set.design.scoring_criteria, {}
            ),
        )
        for trial in trials
    ]
