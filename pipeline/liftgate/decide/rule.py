"""The decision rule, which every kind of design shares."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

from liftgate.decide import wording
from liftgate.design.checks import title_of
from liftgate.design.project import Design
from liftgate.tables.results import CLEARS, HARMS, Decision, HealthCheck, MetricResult


def verdict_of(deciding: Iterable[str]) -> str | None:
    """What the deciding metrics' verdicts say by themselves: ship, reject or nothing."""
    verdicts = set(deciding)
    if verdicts & HARMS:
        return "reject"
    return "ship" if verdicts and verdicts <= CLEARS else None


@dataclass
class Reason:
    """A decision in words. Each part is a list of sentences."""

    finding: list[str]
    """What decided."""
    cause: list[str] = field(default_factory=list)
    next_step: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return " ".join([*self.finding, *self.cause, *self.next_step, *self.caveats])


@dataclass(frozen=True)
class Ruling:
    """On one treatment arm, from its metrics and its experiment's checks."""

    checks: Sequence[HealthCheck]
    metrics: Sequence[MetricResult]
    may_ship: bool = field(kw_only=True)
    is_final: bool = field(kw_only=True)
    earlier_harms: Mapping[str, date] = field(default_factory=dict, kw_only=True)
    """The metrics that rejected the arm at an earlier look, and whose estimates are still on that side."""

    @property
    def deciding(self) -> list[MetricResult]:
        """The primary metric first."""
        return sorted((row for row in self.metrics if row.role != "secondary"), key=lambda row: row.role != "primary")

    @property
    def decision(self) -> str:
        statuses = {check.status for check in self.checks}
        verdict = verdict_of(metric.verdict for metric in self.deciding)
        if "fail" in statuses:
            return "invalid"
        if verdict == "reject" or (self.earlier_harms and not self.is_final):
            return "reject"
        if self.may_ship and verdict == "ship" and "hold" not in statuses:
            return "ship"
        return "inconclusive" if self.is_final else "collecting"

    @property
    def harms(self) -> list[MetricResult]:
        return [row for row in self.deciding if row.verdict in HARMS or row.metric in self.earlier_harms]

    @property
    def secondary_losses(self) -> list[MetricResult]:
        return [row for row in self.metrics if row.role == "secondary" and row.verdict == "worse"]

    def unguarded(self, design: Design) -> list[str]:
        return wording.unguarded([(row, design.metrics[row.metric].display_unit) for row in self.secondary_losses])

    @property
    def holds(self) -> list[str]:
        return self._objections("hold", "holds it")

    @property
    def failures(self) -> list[str]:
        return self._objections("fail", "fails")

    def _objections(self, status: str, verb: str) -> list[str]:
        found = [check for check in self.checks if check.status == status]
        return [f"The check {title_of(check.check_name, quoted=True)} {verb}: {check.detail}" for check in found]

    @property
    def amendments(self) -> list[str]:
        return [check.detail for check in self.checks if (check.check_name, check.status) == ("design_changed", "warn")]

    @property
    def acceptances(self) -> list[str]:
        accepted = (check for check in self.checks if check.accepted_because)
        return [f'The design accepts {check.check_name}: "{check.accepted_because}"' for check in accepted]

    def row(
        self,
        key: tuple[str, str, date, str],
        reason: Reason,
        cutoff: date | None,
        units: tuple[int, int],
        design: Design,
    ) -> Decision:
        """`key` is the experiment, its kind, the day and the arm."""
        lead = next((result for result in self.metrics if result.role == "primary"), None)
        estimate = (lead.diff, lead.ci_low, lead.ci_high, lead.p_value) if lead else (None,) * 4
        metric = design.metrics[design.primary] if design.primary else None
        symbol = metric.symbol if metric and metric.unit == "number" else None
        row = Decision(*key, self.decision, str(reason), cutoff, *units, design.primary, *estimate, symbol)
        parts: dict[str, Any] = {name: " ".join(sentences) or None for name, sentences in vars(reason).items()}
        still_open = [result for result in self.deciding if result.verdict == "inconclusive"]
        if deciding := next(iter([*self.harms, *still_open, *self.deciding]), None):
            parts |= {"deciding_metric": deciding.metric, "deciding_effect": _effect(design, deciding)}
        return replace(row, **parts, display_unit=metric.display_unit if metric else None)


def _effect(design: Design, result: MetricResult) -> str | None:
    """Spell it on the scale of its limit."""
    if result.metric not in design.metrics or result.diff is None:
        return None
    limit = design.guardrails.get(result.metric)
    if limit and limit.relative is not None and result.lift is not None:
        return wording.effect("lift", result.lift, result.lift_ci_low, result.lift_ci_high)
    return wording.effect(design.metrics[result.metric].display_unit, result.diff, result.ci_low, result.ci_high)
