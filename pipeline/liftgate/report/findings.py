"""Health checks as people read them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from liftgate.decide.wording import counted
from liftgate.design.checks import CHECKS, title_of
from liftgate.tables.results import STATUSES, Decision, HealthCheck
from liftgate.warehouse.publishing.reader import Latest

STATES = {"fail": "Fails", "hold": "Holds", "warn": "Warns", "pass": "Passes", "skipped": "Not checked"}


@dataclass(frozen=True)
class CheckLine:
    title: str
    meaning: str
    state: str
    tone: str
    detail: str


def check_lines(checks: Iterable[HealthCheck], *, passing: bool) -> list[CheckLine]:
    return [
        CheckLine(
            title_of(row.check_name),
            CHECKS[row.check_name].meaning if row.check_name in CHECKS else "",
            STATES[row.status],
            "inconclusive" if row.status == "skipped" else row.status,
            row.detail,
        )
        for row in sorted(checks, key=lambda row: -STATUSES.index(row.status))
        if row.needs_attention != passing
    ]


def passing_summary(checks: Iterable[HealthCheck]) -> str:
    statuses = Counter(row.status for row in checks)
    return f"The other checks: {statuses['pass']} pass, and {statuses['skipped']} did not apply"


def is_split_uneven(checks: Iterable[HealthCheck]) -> bool:
    return any(row.check_name == "srm" and row.needs_attention for row in checks)


def flags(latest: Latest, row: Decision) -> str:
    """What a line must not hide, in a few words."""
    statuses = Counter(one.status for one in latest.checks if one.experiment == row.experiment)
    losses = sum(loss[:2] == (row.experiment, row.arm) for loss in latest.losses)
    counts = {"hold": statuses["hold"], "warning": statuses["warn"], "worse metric": losses}
    return ", ".join(counted(count, noun) for noun, count in counts.items() if count)


def is_held(row: Decision, checks: Iterable[HealthCheck]) -> bool:
    is_open = row.decision in ("inconclusive", "collecting")
    return is_open and any(check.experiment == row.experiment and check.status == "hold" for check in checks)


def headline(row: Decision, checks: Iterable[HealthCheck]) -> str:
    """A hold is the decision `inconclusive` or `collecting`, but must not read like no effect."""
    return "held" if is_held(row, checks) else row.decision


def parts_of(row: Decision) -> list[tuple[str, str]]:
    """Return the reason's main parts, each with its title."""
    titled = {"What decided": row.finding, "Why": row.cause, "Next step": row.next_step}
    return [(title, text) for title, text in titled.items() if text] or [("What decided", row.reason)]
