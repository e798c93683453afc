"""Checking mutants' trials against the hard contracts, which only the warehouse can do. Nothing is published."""

from dataclasses import replace
from datetime import UTC, datetime

from liftgate.design.project import Folder
from liftgate.progress import Progress
from liftgate.warehouse.golden_set_marts import read_golden_sets
from liftgate.workflows.run import locked_run


def broken_contracts(folder: Folder, name: str, progress: Progress, logged_as: str, arms: list[str]) -> list[list[str]]:
    """For each of these arms, the design's hard contracts that it breaks."""
    with locked_run(folder, datetime.now(UTC).date(), progress) as run:
        given = next(golden_set for golden_set in run.plan.golden_sets if golden_set.name == name)
        keys = {"logged_as": logged_as, "arms": tuple(arms), "stand_ins": {}, "analysis": "fixed"}
        mutants = replace(given, design=given.design.model_copy(update=keys))
        run.plan = replace(run.plan, golden_sets=[mutants])
        run.require_passed(run.build())
        with run.engine.connect() as connection:
            (evidence,) = read_golden_sets(run.engine, connection, [mutants], [])
    names, broken = list(given.design.contracts), [list[str]() for _ in arms]
    for row in evidence.contracts:
        if row.violations and names[row.contract_index] in given.design.hard_contracts:
            broken[row.arm_index].append(names[row.contract_index])
    return broken
