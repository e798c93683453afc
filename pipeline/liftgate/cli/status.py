"""liftgate status"""

from typing import Annotated

import typer

from liftgate.cli.options import JsonOption, ProjectOption
from liftgate.cli.printing import print_json
from liftgate.cli.run import publish
from liftgate.design.fields import choices
from liftgate.design.project import Folder, load_project
from liftgate.design.variants import current_variants
from liftgate.errors import LiftgateError
from liftgate.report.status import cards, print_cards
from liftgate.report.terminal import warn
from liftgate.warehouse.publishing.reader import read_latest, read_status


def status(
    variant: Annotated[
        str | None,
        typer.Argument(help="A name, for all its versions, or a digest. Default: the active ones and the candidates."),
    ] = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show each variant's evidence from every stage, what is missing, and the next step.

    It first brings the project up to date, as `run` does.
    """
    folder = Folder.locate(project)
    warn(*current_variants(folder)[1])
    publish(load_project(folder))
    published = read_status(folder)
    chosen = [(row, evidence) for row, evidence in published if variant in (None, row.variant, row.digest)]
    if variant and not chosen:
        names = sorted({row.variant for row, _ in published})
        raise LiftgateError(f"There is no variant {variant}. {choices(variant, names) if names else ''}")
    if as_json:
        print_json([vars(row) | {"evidence": list(map(vars, evidence))} for row, evidence in chosen])
    elif chosen:
        print_cards(cards(chosen, past_too=bool(variant)))
    else:
        print("There is no variant yet. Write each version's configuration, such as its prompt, in variants/NAME.yaml.")
    if problems := read_latest(folder).design_faults:
        raise LiftgateError("\n".join([*problems, "What such a design says of a variant is left out."]))
