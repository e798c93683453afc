"""Putting broken hard contracts on record before an erasure takes away the rows that show them."""

from collections.abc import Iterator

from liftgate.decide.violations import unrecorded, violation
from liftgate.design.calendar import midnight_us
from liftgate.design.offline import OfflineDesign
from liftgate.design.online import OnlineDesign
from liftgate.design.project import Project
from liftgate.errors import LiftgateError
from liftgate.logs.records import Violation, append_records, read_records
from liftgate.progress import Progress
from liftgate.tables.details import TestedArm
from liftgate.tables.golden_sets import ContractResult
from liftgate.warehouse.publishing.reader import read_experiments
from liftgate.workflows.refresh import refresh


def find_violations(project: Project, progress: Progress) -> tuple[list[Violation], list[str]]:
    """Run the project if it has a hard contract. Return the violations in its logs, and warnings."""
    names = [
        name
        for name, design in project.designs.items()
        if any(contract.severity == "hard" for contract in design.contracts.values())
    ]
    if not names:
        return [], []
    try:
        refresh(project, progress)
        return list(_published(project, names)), []
    except LiftgateError as problem:
        # A project that cannot run must still be able to forget.
        return [], [f"The rows could not first be checked against the hard contracts. {problem}"]


def record_violations(project: Project, found: list[Violation]) -> None:
    if found:
        append_records(project.folder, unrecorded(found, read_records(project.folder, Violation)))


def _published(project: Project, names: list[str]) -> Iterator[Violation]:
    """A canary is left out, because the run has rolled it back for good."""
    for name, tables in read_experiments(project.folder, names).items():
        if not isinstance(design := project.designs[name], OnlineDesign | OfflineDesign):
            continue
        digests = {row.arm: row.variant_digest for row in tables.all(TestedArm)}
        starts_us = design.calendar.starts_us if isinstance(design, OnlineDesign) else midnight_us
        for row in tables.all(ContractResult):
            if row.violations and row.severity == "hard" and row.contract in design.contracts:
                yield violation(design, row.arm, row.contract, starts_us(row.as_of), digests.get(row.arm))
