"""liftgate mutate and liftgate relations: putting a golden set, or an agent, to the test"""

from functools import partial
from typing import Annotated

import typer

from liftgate.cli.options import BaselineOption, JsonOption, MaxCostOption, NameArgument, ProjectOption
from liftgate.cli.printing import print_json
from liftgate.cli.progress import showing_progress
from liftgate.cli.run import publish
from liftgate.design.project import Folder, load_project
from liftgate.design.variants import load_variant
from liftgate.report import evaluations
from liftgate.report.terminal import console, plain, print_rows, warn


def mutate(
    name: NameArgument,
    project: ProjectOption = None,
    arm: BaselineOption = None,
    trials: Annotated[
        int, typer.Option(min=1, max=1000, help="How often the variant and each mutant run each case.")
    ] = 3,
    swap_model: Annotated[str | None, typer.Option(metavar="MODEL", help="Another model of the same class.")] = None,
    weaker_model: Annotated[str | None, typer.Option(metavar="MODEL", help="A weaker model.")] = None,
    max_cost: MaxCostOption = None,
    as_json: JsonOption = False,
) -> None:
    """Break a variant in small ways, and see which the golden set notices."""
    from liftgate.evals.mutants import mutants
    from liftgate.evals.mutation import mutation_test
    from liftgate.evals.session import runner_for
    from liftgate.workflows.mutant_contracts import broken_contracts

    loaded = load_project(Folder.locate(project))
    with showing_progress() as progress, runner_for(loaded, name, progress, max_cost=max_cost) as runner:
        variant = load_variant(loaded.folder, arm or runner.design.control)
        changes = mutants(variant.content, swap_model, weaker_model)
        breaking = partial(broken_contracts, loaded.folder, name, progress)
        results = mutation_test(runner, name, variant, changes, trials, breaking)
    if as_json:
        print_json(results)
    else:
        print_rows(evaluations.MUTANT_HEADER, iter(evaluations.mutant_rows(results)))
        console().print(plain(f"\n{evaluations.mutation_score(results)}"))
    publish(loaded)


def relations(
    name: NameArgument,
    project: ProjectOption = None,
    arm: BaselineOption = None,
    max_cost: MaxCostOption = None,
    as_json: JsonOption = False,
) -> None:
    """Change each input in ways that should not change the answer, and count how often it does."""
    from liftgate.evals.relations import check_relations
    from liftgate.evals.session import runner_for

    loaded = load_project(Folder.locate(project))
    with showing_progress() as progress, runner_for(loaded, name, progress, max_cost=max_cost) as runner:
        results = check_relations(runner, name, load_variant(loaded.folder, arm or runner.design.control))
    if as_json:
        print_json(results)
    else:
        print_rows(evaluations.RELATION_HEADER, iter(evaluations.relation_rows(results)))
    for error, count in runner.tally.errors.most_common(1):
        warn(f"{count:,} runs failed with {error}")
    publish(loaded)
