"""liftgate variants, approve, decline and rollback"""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

import typer

from liftgate.cli.options import JsonOption, NoteOption, PersonOption, ProjectOption
from liftgate.cli.printing import print_json, say
from liftgate.cli.run import publish
from liftgate.design.project import Folder, load_project
from liftgate.logs.records import read_records
from liftgate.logs.versions import Registry, VariantEvent
from liftgate.report import evaluations
from liftgate.report.terminal import print_rows
from liftgate.warehouse.publishing.reader import read_status
from liftgate.workflows.serving_file import serving_lock
from liftgate.workflows.withdrawing import NothingToEdit, withdraw

ProposalArgument = Annotated[str, typer.Argument(help="The proposal's number, or its variant's name.")]


def variants(project: ProjectOption = None, as_json: JsonOption = False) -> None:
    """List every version of each agent, and the proposals to change the active one."""
    folder = Folder.locate(project)
    registry = Registry(read_records(folder, VariantEvent))
    stages = {status.digest: status.summary for status, _ in read_status(folder)} if folder.published.exists() else {}
    versions = list(registry.versions.values())
    proposals = [replace(proposal, stages=stages.get(proposal.digest)) for proposal in registry.proposals.values()]
    if as_json:
        listed = [vars(version) | {"content": json.loads(version.content)} for version in versions]
        print_json({"versions": listed, "proposals": proposals}, spell=str)
    elif not versions:
        print("No variant is on record. `liftgate eval` records those that it runs.")
    else:
        print_rows(evaluations.VERSION_HEADER, iter(evaluations.version_rows(versions)))
        if proposals:
            print()
            print_rows(evaluations.PROPOSAL_HEADER, iter(evaluations.proposal_rows(proposals)))


def approve(
    proposal: ProposalArgument,
    by: PersonOption,
    project: ProjectOption = None,
    note: NoteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a proposed variant the active one, and archive the one before."""
    from liftgate.evals.promotion import decide_on, open_proposal

    loaded = load_project(Folder.locate(project))
    # Before the run, which takes a while.
    open_proposal(Registry(read_records(loaded.folder, VariantEvent)), proposal)
    publish(loaded)
    approved = decide_on(loaded.folder, proposal, by, note, approve=True)
    lines = [
        f"Its evidence is {status.summary}."
        for status, _ in read_status(loaded.folder)
        if (status.variant, status.digest) == (approved.variant, approved.digest)
    ]
    lines.append(f"{approved.variant} ({approved.digest}) is active. `liftgate rollback --by NAME` undoes this.")
    say("\n".join(lines), as_json, variant=approved.variant, digest=approved.digest)
    publish(loaded)


def decline(
    proposal: ProposalArgument,
    by: PersonOption,
    project: ProjectOption = None,
    note: NoteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Close a proposal, and leave the active variant as it is."""
    from liftgate.evals.promotion import decide_on

    folder = Folder.locate(project)
    number = decide_on(folder, proposal, by, note, approve=False).proposal
    say(f"Proposal {number} is declined.", as_json, proposal=number)
    publish(load_project(folder))


def rollback(
    by: PersonOption,
    project: ProjectOption = None,
    agent: Annotated[str | None, typer.Option(help="Needed when the project has several.")] = None,
    note: NoteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make the version that was active before the last approval active again."""
    from liftgate.evals.promotion import roll_back

    folder = Folder.locate(project)
    active = roll_back(folder, agent, by, note)
    # Services come first, because the run may take long or fail.
    with suppress(NothingToEdit), serving_lock(folder):
        withdraw(folder)
    say(f"{active.variant} ({active.digest}) is active again.", as_json, variant=active.variant, digest=active.digest)
    publish(load_project(folder))
