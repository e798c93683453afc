"""liftgate explore, explain, conversations and review"""

import sys
from typing import Annotated, Any

import typer

from liftgate.cli.options import JsonOption, MaxCostOption, NameArgument, PortOption, ProjectOption
from liftgate.cli.ports import listen
from liftgate.cli.printing import note, print_json, say
from liftgate.cli.progress import showing_progress
from liftgate.cli.run import publish
from liftgate.decide.wording import counted
from liftgate.design.project import Folder, load_project
from liftgate.report.terminal import console, plain, warn
from liftgate.tables.drivers import Driver
from liftgate.warehouse.publishing.reader import newest_day


def explore(
    name: NameArgument,
    project: ProjectOption = None,
    metric: Annotated[
        list[str] | None,
        typer.Option(help="A metric's name, or its definition in YAML. Repeat for more. Default: all of the design's."),
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="A fact about users, such as country, or a column such as sessions.intent."
        ),
    ] = None,
    where: Annotated[
        str | None, typer.Option(metavar="EXPR", help="Only these users, or the sessions that have such a row.")
    ] = None,
    sql: Annotated[bool, typer.Option("--sql", help="Print the query behind the numbers.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Compare the arms of a live test on any metric, filter or split. It decides nothing and changes nothing.

    Example: liftgate explore triage --metric "{numerator: tool_errors, denominator: tool_calls}" --by tool_calls.tool
    """
    from liftgate.report.answers import print_explored
    from liftgate.workflows import exploring

    folder, question = Folder.locate(project), exploring.Question(name, metric or (), by, where)
    with showing_progress() as progress:
        found = (exploring.explore_sql if sql else exploring.explore)(folder, question, progress)
    if as_json:
        print_json({"sql": found} if sql else found)
    elif isinstance(found, str):
        print(found)
    else:
        print_explored(found, has_one_arm=load_project(folder).is_production(name))


def explain(
    name: NameArgument,
    metric: Annotated[
        str | None, typer.Argument(help="Default: the deciding metrics that clearly moved, or else the primary.")
    ] = None,
    project: ProjectOption = None,
    themes: Annotated[
        bool, typer.Option("--themes", help="Also have the judge's model look for themes in the transcripts.")
    ] = False,
    sample: Annotated[int, typer.Option(min=10, help="For --themes, the most conversations of an arm to grade.")] = 100,
    max_cost: MaxCostOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say which rows a change in a live test or in production is made of, and who is affected most.

    Example: liftgate explain triage tool_error_rate
    """
    from liftgate.report.answers import print_drivers
    from liftgate.workflows import questions

    folder = Folder.locate(project)
    with showing_progress() as progress:
        drivers = questions.explain(folder, name, metric, progress)
    examples = _themes(folder, name, sample, max_cost) if themes else {}
    drivers = [*(driver for driver in drivers if driver.metric or not themes), *examples]
    if as_json:
        print_json([vars(row) | ({"examples": examples[row]} if row in examples else {}) for row in drivers])
        return
    print_drivers(name, load_project(folder).traffic(name), drivers)
    for driver, listed in examples.items():
        sessions = "; ".join("user {user_id}, session {session_id}".format(**ids) for ids in listed)
        console().print(plain(f'Examples of "{driver.value}": {sessions}'), soft_wrap=True)


def _themes(folder: Folder, name: str, sample: int, max_cost: float | None) -> dict[Driver, list[dict[str, Any]]]:
    from liftgate.workflows.themes import find_themes

    with showing_progress() as progress:
        found = find_themes(folder, name, sample, max_cost, progress)
    publish(load_project(folder), newest_day(folder))
    note(found.summary)
    warn(*found.warnings)
    return dict(found.rows)


def conversations(
    name: NameArgument,
    project: ProjectOption = None,
    where: Annotated[
        str | None, typer.Option(metavar="EXPR", help="Only the sessions that have such a row, in any log.")
    ] = None,
    arm: Annotated[str | None, typer.Option(help="Default: all arms.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most to print. The newest come first.")] = 20,
    as_json: JsonOption = False,
) -> None:
    """Print whole sessions of a live test or of production, with their text, calls, outcomes and scores.

    Example: liftgate conversations triage --where "tool = 'issue_refund' and status != 'ok'"
    """
    from liftgate.report.answers import print_conversation
    from liftgate.workflows import questions

    with showing_progress() as progress:
        found = questions.conversations(Folder.locate(project), name, progress, where, arm, limit)
    if as_json:
        print_json(found.conversations)
    else:
        for conversation in found.conversations:
            print_conversation(conversation)
    note(f"That is {len(found.conversations):,} of {counted(found.total, 'session')}.")


def review(
    name: Annotated[
        str | None, typer.Argument(help="The live test to start with, or production. Default: a list.")
    ] = None,
    project: ProjectOption = None,
    port: PortOption = 3100,
    as_json: JsonOption = False,
) -> None:
    """Read conversations in a browser, label them, and turn them into golden cases. It serves 127.0.0.1 only."""
    from liftgate.review.server import serve

    loaded = load_project(Folder.locate(project))
    if name:
        loaded.traffic(name)
    listener = listen("127.0.0.1", port)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
    say(f"Open {url} to review. Ctrl-C stops it.", as_json, url=url)
    sys.stdout.flush()
    serve(loaded.folder, name, listener)
