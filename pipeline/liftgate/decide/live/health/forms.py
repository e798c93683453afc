"""The check that no `ship` rests on a difference in how the arms are logged, rather than in what they did."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from liftgate.decide.checks import accepted, check, gravest
from liftgate.decide.live.evidence import Look
from liftgate.decide.live.health.shares import share_gaps
from liftgate.decide.live.what_if import Candidate, Growth, hold_or_warn
from liftgate.decide.wording import counted, listed, p_value, percent
from liftgate.design.check_ratios import check_ratios
from liftgate.design.checks import EMPTY, VANISHED
from liftgate.design.measures import UNANSWERED_TURN, Measure
from liftgate.design.metrics import Metric
from liftgate.design.statuses import NO_STATUS
from liftgate.stats.counts import thinnest_stretch
from liftgate.stats.ratio import Array
from liftgate.tables.results import Finding

VANISHED_SHARE = 0.05
# A new name is not an event's if the two together are far commoner than that event, or if it comes beside it.
MOST_RENAMED, MOST_BESIDE = 2, 0.5
ECHO_FACTOR = 2
COUNTS = ("row_count", "units", "echoes", "echo_units", "beside_deciding")
ROWS = {"exposures": "sessions", "model_calls": "model calls", "tool_calls": "tool calls"}


class Difference(NamedTuple):
    """One way in which an arm's log differs from the other's."""

    arm_index: int
    found: str
    fix: str
    growth: Growth | None
    """What the arm's sums would gain without it. None if it may hide any harm."""
    key: str = "log_form"
    """The key of `accept` that sets aside this kind alone."""


class Pair:
    """The control and one treatment, in one window."""

    def __init__(self, look: Look, treatment: int) -> None:
        self.look, self.design, self.treatment = look, look.design, treatment
        self.names, self.alpha = look.design.arm_names, look.design.srm_alpha
        self.sides = (treatment, 0), (0, treatment)
        deciding = self.design.deciding_metrics.items()
        self.metrics = [metric for name, metric in deciding if self.design.windows[name] == look.window]
        self.events = {event for metric in self.metrics for event in metric.events} - {UNANSWERED_TURN}
        self.counts: dict[tuple[str, str, int], Counter[str]] = defaultdict(Counter)
        for row in look.evidence.form_counts:
            if row.day <= look.cutoff and row.arm_index in (0, treatment):
                self.counts[row.log, row.name, row.arm_index].update({what: getattr(row, what) for what in COUNTS})

    def count(self, log: str, name: str, arm: int, what: str) -> int:
        return self.counts.get((log, name, arm), Counter())[what]

    def units(self, log: str, name: str, arm: int) -> int:
        return self.count(log, name, arm, "units")

    def is_rarer(self, few: int, arm: int, many: int, other: int, tries: int = 1) -> bool:
        """Tell whether an arm has under VANISHED_SHARE of the other's count for its size, and not by chance."""
        own, others = self.look.users(arm), self.look.users(other)
        if not many or not own or few * others > VANISHED_SHARE * many * own:
            return False
        return bool(special.bdtr(few, few + many, own / (own + others)) * tries < self.alpha)

    def adding(self, log: str, name: str, arm: int, share: float, *, are_echoes: bool = False) -> Growth:
        """Return the growth of each sum if the arm had this share more of the rows with that name."""

        def growth(measure: Measure, total: float) -> float:
            if log == "exposures":
                return 0 if measure.counts_users else total * share
            if log not in measure.logs or (are_echoes and (measure.distinct or "latency_ms" in measure.columns)):
                return 0
            own = self.count(log, name, arm, "row_count")
            read = sum(self.count(log, event, arm, "row_count") for event in measure.events) if name else 0
            return total * share * (own * (name in measure.events) / read if read else 1)

        return growth


@check("log_form")
def log_form(look: Look, candidates: Sequence[Candidate]) -> Finding:
    findings = [
        _held(candidate, window, difference, names)
        for candidate in candidates
        for window in (look.in_each_window if candidate.would_ship else ())
        for phase in window.phases
        for difference in _differences(Pair(phase, candidate.arm_index))
        if (names := _resting_on(candidate, window, difference)) is not None
    ]
    return gravest([Finding("pass", None, "No `ship` rests on a difference in how the arms are logged."), *findings])


def _resting_on(candidate: Candidate, look: Look, difference: Difference) -> list[str] | None:
    if difference.growth is None:
        return []
    return list(candidate.lost_by(difference.arm_index, difference.growth, window=look.window)) or None


def _held(candidate: Candidate, look: Look, difference: Difference, metrics: list[str]) -> Finding:
    stake = [f"Without that difference, {candidate.arm} does not pass {listed(metrics)}."] if metrics else []
    way_out = f"If it is real, say so under `accept: {{{difference.key}: REASON}}`."
    finding = Finding(hold_or_warn(look), 1.0, " ".join([difference.found, *stake, difference.fix, way_out]))
    reason = look.design.accept.get(difference.key)
    return accepted(finding, reason) if reason else finding


def _differences(pair: Pair) -> Iterator[Difference]:
    for kind in (_renamed, _vanished, _empty, _without_status, _echoed, _lost_hours):
        yield from kind(pair)


def _vanished(pair: Pair) -> Iterator[Difference]:
    """A bad event flatters the treatment by leaving it, and a good one by leaving the control."""
    look, design, watched = pair.look, pair.design, []
    for event, sign in sorted({effect for metric in pair.metrics for effect in _effects(metric)}):
        by_arm = {arm: pair.units("outcomes", event, arm) for arm in pair.sides[0]}
        if _has_listed_new_name(pair, event, *pair.sides[0 if sign > 0 else 1]):
            continue
        watched.append((sign, by_arm, f"{event} was logged for", "it under that name, or list its new name too"))
    for index, ratio in check_ratios(design).items():
        if ratio.check == VANISHED and design.windows[ratio.metric] == look.window:
            sums = {arm: round(own.numerator) if (own := look.moments(index, arm)) else 0 for arm in pair.sides[0]}
            subject, fix = f"The `where` of {ratio.metric} was met by", "those columns, with the same names and formats"
            watched.append((design.metrics[ratio.metric].worse_sign, sums, subject, fix))
    for sign, by_arm, subject, fix in watched:
        few, many = pair.sides[0 if sign > 0 else 1]
        if pair.is_rarer(by_arm[few], few, by_arm[many], many):
            found = f"{subject} {by_arm[many]:,} in {pair.names[many]}, but {by_arm[few]:,} in {pair.names[few]}."
            yield Difference(few, found, f"Check that {pair.names[few]} still logs {fix}.", None, VANISHED)


def _has_listed_new_name(pair: Pair, event: str, arm: int, other: int) -> bool:
    """Tell whether every sum of an event also counts one that only this arm logs, and about as often."""
    sums = [set(part.events) for metric in pair.metrics for part in metric.sums if event in part.events]
    new = 0
    for name in set.intersection(*sums) - {event}:
        own, theirs = (pair.units("outcomes", name, one) for one in (arm, other))
        if pair.is_rarer(theirs, other, own, arm):
            new += own
    usual = pair.units("outcomes", event, other) * pair.look.users(arm) / max(pair.look.users(other), 1)
    return new * MOST_RENAMED >= usual


def _effects(metric: Metric) -> Iterator[tuple[str, int]]:
    """Yield each logged event, with 1 if more of it makes the metric worse, and -1 if better."""
    for part, side in zip(metric.sums, (1, -1), strict=False):
        for event in set(part.events) - {UNANSWERED_TURN}:
            yield event, metric.worse_sign * side * (-1 if part.is_inverted else 1)


def _empty(pair: Pair) -> Iterator[Difference]:
    design = pair.design
    for ratio, gap in share_gaps(pair.look, EMPTY):
        is_own = gap.arm == pair.names[pair.treatment] and design.windows[ratio.metric] == pair.look.window
        if not is_own or gap.p_value >= pair.alpha:
            continue
        lacking, rows = ratio.sums
        what = f"{listed(rows.names)} events" if rows.kind == "count" else rows.name
        found = (
            f"{percent(gap.control)} of the {what} in {design.control} have no value, "
            f"against {percent(gap.treatment)} in {gap.arm} ({p_value(gap.p_value)})."
        )
        arm = pair.treatment if gap.treatment > gap.control else 0
        fewer, more = sorted((gap.control, gap.treatment))
        if design.metrics[ratio.metric].quantile or more == 1:
            yield Difference(arm, found, "Log the values.", None, EMPTY)
            continue

        def filled(
            measure: Measure, total: float, lacking: Measure = lacking, by: float = (more - fewer) / (1 - more)
        ) -> float:
            return total * by if measure == replace(lacking, adds="value") else 0

        fix = "A sum takes an empty value for 0. Log the values, or use `mean`, which leaves those rows out."
        yield Difference(arm, found, fix, filled, EMPTY)


def _renamed(pair: Pair) -> Iterator[Difference]:
    """Find names that only one arm has, and that may stand for a deciding event."""
    known = {event for metric in pair.design.metrics.values() for event in metric.events}
    others = sorted({name for log, name, _ in pair.counts if log == "outcomes"} - known)
    for arm, other in pair.sides:
        units = {name: [pair.units("outcomes", name, one) for one in (arm, other)] for name in others}
        new = {
            name: own for name, (own, theirs) in units.items() if pair.is_rarer(theirs, other, own, arm, len(others))
        }
        for event in sorted(pair.events):
            if names := [name for name in new if _may_stand_for(pair, name, event, arm, other)]:
                own = sum(new[name] for name in names)
                logged = f"{listed(names)}, for {counted(own, 'user')}"
                found = f"Only {pair.names[arm]} logs {logged}, and seldom beside {event}."
                fix = (
                    f"If {event} was renamed, list all its names in the metric, and say why in `amended`. "
                    "Count an event that is really new in a secondary metric."
                )
                share = own / max(pair.units("outcomes", event, arm), 1)
                yield Difference(arm, found, fix, pair.adding("outcomes", event, arm, share))


def _without_status(pair: Pair) -> Iterator[Difference]:
    """Find tool calls that lack a status in only one arm, and so may be its failures."""
    for arm, other in pair.sides:
        own, theirs = (pair.units("tool_calls", NO_STATUS, one) for one in (arm, other))
        calls, rest = (pair.count("tool_calls", name, arm, "row_count") for name in (NO_STATUS, ""))
        # An arm that logs a status only for failures has none on most calls.
        if calls < rest and pair.is_rarer(theirs, other, own, arm):
            found = (
                f"Only in {pair.names[arm]} do {counted(calls, 'tool call')} lack a status, and so count as successes."
            )

            def as_failures(measure: Measure, _: float, calls: int = calls) -> float:
                return calls if "tool_errors" in measure.columns else 0

            yield Difference(arm, found, "Log the status of every call.", as_failures)


def _may_stand_for(pair: Pair, name: str, event: str, arm: int, other: int) -> bool:
    units, beside = (pair.count("outcomes", name, arm, what) for what in ("units", "beside_deciding"))
    rate, usual = (pair.units("outcomes", event, one) / max(pair.look.users(one), 1) for one in (arm, other))
    return rate + units / pair.look.users(arm) <= MOST_RENAMED * usual and beside <= MOST_BESIDE * min(rate, 1) * units


def _echoed(pair: Pair) -> Iterator[Difference]:
    deciding = [("outcomes", event) for event in sorted(pair.events)] + [("model_calls", "")]
    for (log, name), (arm, other) in product(deciding, pair.sides):
        own, theirs = (pair.count(log, name, one, "echo_units") for one in (arm, other))
        units, others = (pair.units(log, name, one) for one in (arm, other))
        is_commoner = own and others and own / units > ECHO_FACTOR * theirs / others
        if is_commoner and special.bdtr(theirs, own + theirs, others / (units + others)) < pair.alpha:
            shares = [
                pair.count(log, name, one, "echoes") / pair.count(log, name, one, "row_count") for one in (arm, other)
            ]
            found = (
                f"In {pair.names[arm]}, {percent(shares[0])} of the {_rows(log, name)} repeat one that has just been "
                f"logged under another id, against {percent(shares[1])} in {pair.names[other]}."
            )
            growth = pair.adding(log, name, arm, (1 - shares[0]) / (1 - shares[1]) - 1, are_echoes=True)
            yield Difference(arm, found, "Log each once, or give its copies the same id.", growth)


def _lost_hours(pair: Pair) -> Iterator[Difference]:
    """The other arm shows how busy each hour was."""
    series = pair.look.evidence.hour_counts
    for (log, name), counts in series.items():
        counting = counts.days <= pair.look.cutoff
        if not counting.any():
            continue
        hours, at = np.unique(counts.hours[counting], return_inverse=True)
        for arm, other in pair.sides:
            weights = counts.units * (_fewer_sessions(pair, arm, other)[counts.days] if log != "exposures" else 1)
            own = np.bincount(at, (counts.units * (counts.arms == arm))[counting], len(hours))
            others = np.bincount(at, (weights * (counts.arms == other))[counting], len(hours))
            is_thin, periods = _thin_hours(hours, own, others, pair.alpha / (2 * len(series)))
            if periods:
                missing = others[is_thin].sum() * own[~is_thin].sum() / others[~is_thin].sum() - own[is_thin].sum()
                more = f", and in {counted(len(periods) - 1, 'more period')}" if periods[1:] else ""
                found = (
                    f"{periods[0]}{more}, "
                    f"{pair.names[arm]} has about {missing:,.0f} fewer {_rows(log, name)} than "
                    f"those of {pair.names[other]} lead one to expect."
                )
                fix = "Deliver the missing rows, or list those days under `exclude` and say why in `amended`."
                growth = pair.adding(log, name, arm, missing / own.sum())
                # One lost row may be the one that breaks a hard contract.
                hides_a_breach = arm and log in pair.design.contract_logs("hard")
                yield Difference(arm, found, fix, None if hides_a_breach else growth)


def _thin_hours(
    hours: NDArray[Any], own: NDArray[Any], others: NDArray[Any], alpha: float
) -> tuple[NDArray[np.bool_], list[str]]:
    """Mark each outage, and then each time of day that is thin on the days that are left."""
    is_thin, periods = np.zeros(len(hours), bool), []
    for keys, lead, shown in ((hours, "From", "%Y-%m-%d %H:%M"), (hours % 24, "Each day from", "%H:%M")):
        labels, at = np.unique(keys, return_inverse=True)
        while stretch := thinnest_stretch(np.bincount(at, own * ~is_thin), np.bincount(at, others * ~is_thin), alpha):
            is_thin |= (stretch.first <= at) & (at <= stretch.last)
            ends = labels[stretch.first], labels[stretch.last] + 1
            first, last = (datetime.fromtimestamp(3600 * int(hour), UTC).strftime(shown) for hour in ends)
            periods.append(f"{lead} {first} to {last} UTC")
    return is_thin, periods


def _fewer_sessions(pair: Pair, arm: int, other: int) -> Array:
    """Return by day how far an arm's sessions fell short of its usual share, which explains as many missing rows."""
    sessions = pair.look.evidence.hour_counts["exposures", ""]
    own, others = (np.bincount(sessions.days, sessions.units * (sessions.arms == one)) + 1 for one in (arm, other))
    shares: Array = own / others / (own.sum() / others.sum())
    return shares.clip(max=1)


def _rows(log: str, name: str) -> str:
    return f"{name} events" if name else ROWS[log]
