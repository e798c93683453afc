"""liftgate import"""

import json
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from liftgate.cli.options import JsonOption, ProjectOption
from liftgate.cli.printing import say
from liftgate.decide.wording import counted, listed
from liftgate.design.fields import choices
from liftgate.design.import_formats import IMPORT_FORMATS
from liftgate.design.project import Folder, span_attributes
from liftgate.errors import LiftgateError


def import_(
    format_: Annotated[str, typer.Argument(metavar="FORMAT", help=f"One of {', '.join(IMPORT_FORMATS)}.")],
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")],
    project: ProjectOption = None,
    experiment: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: the task's or the file's name.")
    ] = None,
    arm: Annotated[str | None, typer.Option(help="Default: the model, or the prompt with its provider.")] = None,
    transcripts: Annotated[
        bool, typer.Option("--transcripts", help="Also add each turn's text and tool arguments, redacted, from traces.")
    ] = False,
    redact: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="A further regular expression to take out of it. Repeat for more."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Add another tool's files to the logs. What was imported before is not added again.

    Example: liftgate import inspect before.eval --experiment support --arm v1
    """
    from liftgate.agent.redaction.transcripts import TranscriptFilter, checked_patterns
    from liftgate.logs.importers.importing import import_files
    from liftgate.logs.importers.runs import Importing, passed_over_sentences

    if format_ not in IMPORT_FORMATS:
        raise LiftgateError(f"{format_}: is not a format. {choices(format_, list(IMPORT_FORMATS))}")
    folder = Folder.locate(project)
    if redact and not transcripts:
        raise LiftgateError("--redact applies only to transcripts. Add --transcripts, or leave it out.")
    with closing(TranscriptFilter(checked_patterns(redact or ()))) as privacy:
        importing = Importing(experiment, arm, transcripts, attributes=span_attributes(folder))
        imported = import_files(folder, format_, files, importing, privacy.text)
    added = listed(f"{count:,} to {log}" for log, count in reversed(imported.added.items()))
    lines = [f"Added rows: {added}." if added else "Added nothing."]
    if imported.already_there:
        lines.append(f"Already there: {counted(imported.already_there, 'run')}.")
    if imported.rescored:
        lines.append(f"The new scores replace the old ones in {counted(imported.rescored, 'run')}.")
    lines += passed_over_sentences(importing.passed_over)
    if imported.reused_ids:
        lines.append(
            f"One id has different inputs in different trials, for {listed(imported.reused_ids)}. Only the trials of "
            "its newest input count. If the samples were shuffled before they got their ids, give each a fixed id."
        )
    if imported.without_text:
        turns = counted(imported.without_text, "turn")
        lines.append(f"No text was found for {turns}. Have your tracing record the content of messages.")
    for name, arms in imported.arms.items():
        if not any((folder.experiments / f"{name}{ending}").exists() for ending in (".yaml", ".yml")):
            criterion = "guardrails: {pass_rate: {absolute: 0.05}}" if len(arms) > 1 else "min_pass_rate: 0.8"
            design = ["kind: offline", f"arms: {json.dumps(arms, ensure_ascii=False)}", criterion]
            lines.append("\n  ".join([f"To judge them, write experiments/{name}.yaml, such as:", *design]))
    say("\n".join([*lines, "Next: liftgate run"]), as_json, added=imported.added, already_there=imported.already_there)
