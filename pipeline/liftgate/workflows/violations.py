"""Putting broken hard contracts on record before an erasure takes away the rows that show them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from pathlib import Path

from liftgate.decide.violations import violation
from liftgate.design.calendar import midnight_us
from liftgate.design.offline import OfflineDesign
from liftgate.design.online import OnlineDesign
from liftgate.design.project import Project
from liftgate.errors import LiftgateError
from liftgate.logs.records import Violation, append_records, record_files
from liftgate.progress import Progress
from liftgate.tables.details import TestedArm
from liftgate.tables.golden_sets import ContractResult
from liftgate.warehouse.publishing.reader import read_experiments
from liftgate.workflows.refresh import refresh

Key = tuple[str, str, str, date]
"""The experiment, the arm, the contract and the day."""


@contextmanager
def keeping_violations(project: Project, progress: Progress) -> Iterator[tuple[Callable[[], None], list[str]]]:
    """Yield warnings, and a function to call just before rows are erased. It records every violation in the logs.

    Those that the logs still show afterwards are taken off the record, because a late row may yet undo them.
    """
    folder, (before, warnings), files = project.folder, _find(project, progress), list[Path]()

    def record() -> None:
        earlier = record_files(folder, Violation)
        append_records(folder, [found for found, _ in before.values()])
        files.extend(set(record_files(folder, Violation)) - set(earlier))

    yield record, warnings
    if files:
        after = {key: count for key, (_, count) in _find(project, progress)[0].items()}
        append_records(folder, [found for key, (found, count) in before.items() if after.get(key, 0) < count])
        for path in files:
            path.unlink()


def _find(project: Project, progress: Progress) -> tuple[dict[Key, tuple[Violation, int]], list[str]]:
    """Run the project if it has a hard contract. Return the violations in its logs with their counts, and warnings."""
    names = [
        name
        for name, design in project.designs.items()
        if any(contract.severity == "hard" for contract in design.contracts.values())
    ]
    if not names:
        return {}, []
    try:
        refresh(project, progress)
        return dict(_published(project, names)), []
    except LiftgateError as problem:
        # A project that cannot run must still be able to forget.
        return {}, [f"The rows could not first be checked against the hard contracts. {problem}"]


def _published(project: Project, names: list[str]) -> Iterator[tuple[Key, tuple[Violation, int]]]:
    """A canary is left out, because the run has rolled it back for good."""
    for name, tables in read_experiments(project.folder, names).items():
        if not isinstance(design := project.designs[name], OnlineDesign | OfflineDesign):
            continue
        digests = {row.arm: row.variant_digest for row in tables.all(TestedArm)}
        starts_us = design.calendar.starts_us if isinstance(design, OnlineDesign) else midnight_us
        for row in tables.all(ContractResult):
            if row.violations and row.severity == "hard" and row.contract in design.contracts:
                found = violation(design, row.arm, row.contract, starts_us(row.as_of), digests.get(row.arm))
                yield (name, row.arm, row.contract, row.as_of), (replace(found, is_erased=True), row.violations)
