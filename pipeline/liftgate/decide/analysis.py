"""The one analysis. A kind of experiment supplies what it shows at a look, and gets checks, estimates and rulings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Protocol

from liftgate.decide.checks import run_checks
from liftgate.decide.estimates import Test, metric_results
from liftgate.decide.rule import Ruling
from liftgate.design.project import Design
from liftgate.tables.results import HealthCheck, MetricResult


class Subject(Protocol):
    """An experiment at one look. Its health checks ask for further attributes by name."""

    @property
    def name(self) -> str: ...

    @property
    def as_of(self) -> date: ...

    @property
    def design(self) -> Design: ...

    @property
    def tests(self) -> Sequence[Test]:
        """Each metric of each treatment, at the levels that this look allows."""

    def rules(self) -> Iterable[MetricResult]:
        """Return the verdicts that need no statistics, such as that of the hard contracts."""


@dataclass(frozen=True)
class Analysis:
    subject: Subject
    checks: list[HealthCheck]

    @cached_property
    def is_valid(self) -> bool:
        return all(check.status != "fail" for check in self.checks)

    @cached_property
    def estimates(self) -> list[MetricResult]:
        subject = self.subject
        return [*metric_results(subject.name, subject.as_of, subject.tests), *subject.rules()]

    @property
    def metrics(self) -> list[MetricResult]:
        """The estimates that may be shown. An invalid test withholds them."""
        return self.estimates if self.is_valid else []

    def ruling(self, arm: str, *, may_ship: bool, is_final: bool) -> Ruling:
        return Ruling(
            self.checks, [row for row in self.metrics if row.arm == arm], may_ship=may_ship, is_final=is_final
        )


def analyse(subject: Subject) -> Analysis:
    findings = run_checks(subject.design.kind, subject, subject.design.accept)
    checks = [HealthCheck(subject.name, subject.as_of, name, **vars(found)) for name, found in findings.items()]
    return Analysis(subject, checks)
