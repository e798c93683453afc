"""Health checks as people read them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from liftgate.decide.check_names import CHECKS, title_of
from liftgate.decide.wording import counted
from liftgate.tables.results import Decision, HealthCheck
from liftgate.warehouse.publishing.reader import Latest

GRAVEST_FIRST = ("fail", "hold", "warn", "pass")
STATES = {"fail": "Fails", "hold": "Holds", "warn": "Warns", "pass": "Passes"}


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
            title_of(one.check_name),
            CHECKS[one.check_name].meaning if one.check_name in CHECKS else "",
            STATES[one.status] if one.was_checked else "Not checked",
            one.status if one.was_checked else "inconclusive",
            one.detail,
        )
        for one in sorted(checks, key=lambda one: (GRAVEST_FIRST.index(one.status), not one.was_checked))
        if (one.status == "pass") == passing
    ]


def passing_summary(checks: Iterable[HealthCheck]) -> str:
    ran = [one.was_checked for one in checks if one.status == "pass"]
    return f"The other checks: {sum(ran)} pass, and {len(ran) - sum(ran)} did not apply"


def is_split_uneven(checks: Iterable[HealthCheck]) -> bool:
    return any(one.check_name == "srm" and one.status != "pass" for one in checks)


def flags(latest: Latest, row: Decision) -> str:
    """What a line must not hide, in a few words."""
    statuses = Counter(one.status for one in latest.checks if one.experiment == row.experiment)
    losses = sum(loss[:2] == (row.experiment, row.arm) for loss in latest.losses)
    counts = {"hold": statuses["hold"], "warning": statuses["warn"], "worse metric": losses}
    return ", ".join(counted(count, noun) for noun, count in counts.items() if count)
