"""Running the health checks of any kind of experiment."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

from liftgate.design.checks import CHECKS, Kinds, title_of
from liftgate.tables.results import STATUSES, Finding, HealthCheck, skipped

Function = TypeVar("Function", bound=Callable[..., Finding])

_functions: dict[tuple[str, str], tuple[Callable[..., Finding], list[str]]] = {}
"""By check and kind, the function and the names of its parameters."""


def check(name: str, kinds: Kinds | None = None) -> Callable[[Function], Function]:
    """Register a function as a check, for these kinds of design or for all that the check has.

    Each of its parameters gets the attribute of that name from the subject that is checked.
    """

    def register(function: Function) -> Function:
        for kind in kinds or CHECKS[name].kinds:
            assert (name, kind) not in _functions, f"{name} has two functions for {kind} designs"
            _functions[name, kind] = function, list(inspect.signature(function).parameters)
        return function

    return register


def run_checks(kind: str, subject: object, accept: Mapping[str, str]) -> dict[str, Finding]:
    findings: dict[str, Finding] = {}
    for name, declared in CHECKS.items():
        if kind not in declared.kinds:
            continue
        if declared.reads_effects and any(finding.status == "fail" for finding in findings.values()):
            findings[name] = skipped("the test is invalid.")
            continue
        function, parameters = _functions[name, kind]
        finding = function(*(getattr(subject, parameter) for parameter in parameters))
        findings[name] = accepted(finding, accept[name]) if name in accept else finding
    return findings


def accepted(finding: Finding, reason: str) -> Finding:
    if finding.status not in ("hold", "fail"):
        return finding
    detail = f'The design accepts this: "{reason}" It had found this: {finding.detail}'
    return replace(finding, status="warn", detail=detail, accepted_because=reason)


def gravest(findings: Iterable[Finding]) -> Finding:
    return max(findings, key=lambda finding: (STATUSES.index(finding.status), finding.value is not None))


def warnings_of(checks: Iterable[HealthCheck], reason: str = "") -> list[str]:
    """Return the warnings that the reason lacks. It has every check that holds or fails."""
    unsaid = (row for row in checks if row.status == "warn" and row.detail not in reason)
    return [f"{title_of(row.check_name)}: {row.detail}" for row in unsaid]
