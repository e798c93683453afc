"""liftgate import"""

import json
from pathlib import Path
from typing import Annotated

import typer

from liftgate.cli.options import ProjectOption
from liftgate.decide.wording import counted, listed
from liftgate.design.fields import choices
from liftgate.design.project import Folder
from liftgate.errors import LiftgateError
from liftgate.report.terminal import console, plain


def import_(
    format_: Annotated[
        str, typer.Argument(metavar="FORMAT", help="inspect, promptfoo, tau-bench, otel or adk-events.")
    ],
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")],
    project: ProjectOption = None,
    experiment: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: the task's or the file's name.")
    ] = None,
    arm: Annotated[str | None, typer.Option(help="Default: the model, or the prompt with its provider.")] = None,
) -> None:
    """Add another tool's files to the logs. What was imported before is not added again.

    Example: liftgate import inspect before.eval --experiment support --arm v1
    """
    from liftgate.logs.importers.importing import READERS, import_files
    from liftgate.logs.importers.runs import Names

    if format_ not in READERS:
        raise LiftgateError(f"{format_}: is not a format. {choices(format_, list(READERS))}")
    folder = Folder.locate(project)
    imported = import_files(folder, format_, files, Names(experiment, arm))
    added = listed(f"{count:,} to {log}" for log, count in reversed(imported.added.items()))
    lines = [f"Added rows: {added}." if added else "Added nothing."]
    if imported.already_there:
        lines.append(f"Already there: {counted(imported.already_there, 'run')}.")
    if imported.without_owner:
        turns = counted(imported.without_owner, "turn")
        lines.append(f"No user is named in {turns}. Their calls count once an exposure has their invocation_id.")
    for name, arms in imported.arms.items():
        if not any((folder.experiments / f"{name}{ending}").exists() for ending in (".yaml", ".yml")):
            criterion = "guardrails: {pass_rate: {absolute: 0.05}}" if len(arms) > 1 else "min_pass_rate: 0.8"
            design = ["kind: offline", f"arms: {json.dumps(arms, ensure_ascii=False)}", criterion]
            lines.append("\n  ".join([f"To judge them, write experiments/{name}.yaml, such as:", *design]))
    console().print(plain("\n".join([*lines, "Next: liftgate run"])), soft_wrap=True)
