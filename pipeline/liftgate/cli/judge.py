"""liftgate judge"""

from pathlib import Path
from typing import Annotated

import typer

from liftgate.cli.options import JsonOption, MaxCostOption, NameArgument, ProjectOption
from liftgate.cli.printing import say
from liftgate.cli.progress import showing_progress
from liftgate.cli.run import publish
from liftgate.decide.wording import counted
from liftgate.design.offline import OfflineDesign
from liftgate.design.project import Folder, Project, load_project
from liftgate.errors import LiftgateError
from liftgate.report.terminal import warn

EXPORTED = 100


def judge(
    name: NameArgument,
    project: ProjectOption = None,
    grader: Annotated[
        str | None,
        typer.Option(help="Default: the design's graders, else judge; with --labels, its trusted one, else human."),
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a blinded sample as CSV, and grade nothing.")
    ] = None,
    sample: Annotated[
        int | None,
        typer.Option(
            min=1,
            help=f"How many to export (default: {EXPORTED}), or the size of a live test's graded sample "
            "(default: the share of graded_turns for the days so far).",
        ),
    ] = None,
    disagreements: Annotated[
        bool, typer.Option("--disagreements", help="Export only cases whose answers or tool calls differ.")
    ] = False,
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Add the scores that people wrote into such a file.")
    ] = None,
    max_cost: MaxCostOption = None,
    as_json: JsonOption = False,
) -> None:
    """Grade recorded trials or a live test's turns, or hand a sample of them to people.

    Example: liftgate judge support --export sample.csv, then liftgate judge support --labels sample.csv
    """
    from liftgate.evals.labels import export_sample, import_labels
    from liftgate.workflows.answers import grade_recorded, recorded_answers

    if export and labels:
        raise LiftgateError("Give one of --export and --labels.")
    loaded = load_project(Folder.locate(project))
    if name in loaded.online or loaded.is_production(name):
        if disagreements:
            raise LiftgateError("--disagreements is for golden sets, where both arms answer one case. Leave it out.")
        _judge_live(loaded, name, grader, export, labels, sample, max_cost, as_json)
        return
    design = loaded.design(name, OfflineDesign)
    with showing_progress() as progress:
        if not export and not labels:
            said = grade_recorded(loaded, name, grader, progress, max_cost)
        else:
            recorded = recorded_answers(loaded.folder, name, progress)
            trials = [(trial, case) for trial, case in recorded if trial["status"] == "ok"]
        if export:
            count = export_sample(export, trials, sample or EXPORTED, only_disagreements=disagreements)
            said = f"Wrote {counted(count, 'answer')} to {export}. Fill in `score`, then use --labels."
        elif labels:
            grader = grader or design.trusted_grader or "human"
            count = import_labels(loaded.folder, labels, trials, grader, design.max_score)
            said = f"Added {counted(count, 'score')} by {grader}, or by review for disagreements."
    say(said, as_json)
    if not export:
        publish(loaded)


def _judge_live(
    project: Project,
    name: str,
    grader: str | None,
    export: Path | None,
    labels: Path | None,
    sample: int | None,
    max_cost: float | None,
    as_json: bool,
) -> None:
    from liftgate.workflows.judging import grade_turns
    from liftgate.workflows.labelling import export_turns, import_turn_labels

    with showing_progress() as progress:
        if export:
            judged = export_turns(project.folder, name, export, sample or EXPORTED, grader, progress)
        elif labels:
            judged = import_turn_labels(project.folder, name, labels, grader, progress)
        else:
            judged = grade_turns(project.folder, name, progress, grader=grader, sample=sample, max_cost=max_cost)
    say(judged.summary, as_json)
    warn(*judged.warnings)
    if judged.failure:
        raise LiftgateError(judged.failure)
    if not export:
        publish(project)
