"""Whether a look at a canary can be believed. Most checks are those of a live test."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from itertools import groupby

from liftgate.decide.canary.looks import TREATMENT, StepLook
from liftgate.decide.canary.reasons import clock
from liftgate.decide.checks import check
from liftgate.decide.estimates import Test
from liftgate.decide.live.evidence import Look
from liftgate.decide.live.health.arms import sample_ratio_mismatch
from liftgate.decide.live.health.dominant_units import BLINDING_SHARE, needs_every_unit
from liftgate.decide.live.health.gaps import empty_paths, gap_days
from liftgate.decide.live.health.logs import join_rate
from liftgate.decide.live.what_if import Candidate
from liftgate.decide.rule import Ruling
from liftgate.decide.wording import percent
from liftgate.design.calendar import QUARTER_HOUR
from liftgate.design.canary import ARMS, STALE_LOOKS, CanaryDesign
from liftgate.design.checks import CANARY
from liftgate.tables.results import Finding, MetricResult

# So many rows are absent by chance once in a thousand, and once in 500 million.
DUE_BY_NOW, DUE_IN_A_GAP = 7, 20
QUARTERS_IN_AN_HOUR = 4
SRM_FIX = "Check that every service logs the arm that `serve` gave it, before it calls the model."


@dataclass(frozen=True)
class StepSubject:
    """A canary at one look."""

    name: str
    step_look: StepLook
    changed: Finding
    contracts: Sequence[MetricResult]

    def rules(self) -> Iterator[MetricResult]:
        return (replace(result, as_of=self.as_of) for result in self.contracts)

    @property
    def as_of(self) -> date:
        return self.step_look.at.date()

    @property
    def design(self) -> CanaryDesign:
        return self.step_look.design

    @property
    def look(self) -> Look:
        return self.step_look.counts

    @property
    def tests(self) -> list[Test]:
        return self.step_look.tests

    @cached_property
    def candidates(self) -> list[Candidate]:
        """Doubts about a pass concern only the last step."""
        return [Candidate(self.look, TREATMENT, self.step_look.guardrails)] if self.step_look.is_of_last_step else []


@check("srm", CANARY)
def _srm(look: Look) -> Finding:
    return sample_ratio_mismatch(look, SRM_FIX)


@check("join_rate", CANARY)
def _join_rate(look: Look) -> Finding:
    """A log that is absent may yet come, so it is waited for."""
    found = join_rate(look)
    return replace(found, status="hold") if found.status == "fail" else found


def blindness(look: StepLook, ruling: Ruling) -> str | None:
    """Say why harm could now go unseen, if it could. Each cause can end while nobody gets the treatment."""
    statuses = {row.check_name: row.status for row in ruling.checks}
    if ruling.failures:
        until = "the check passes"
    elif statuses["design_changed"] == "hold":
        # The edit may have loosened what would roll it back.
        until = "the change is undone or amended"
    elif statuses["clock_offset"] == "hold":
        until = "the arms' latencies are timed alike, in one time zone"
    elif log := _silent_log(look):
        until = f"the {log} log, which has no row for the last {STALE_LOOKS} looks, catches up"
    elif (share := _blinding_share(look)) and "dominant_unit" not in look.design.accept:
        until = f"the user who has {percent(share)} of an arm's turns is left out, or `dominant_unit` is accepted"
    else:
        return None
    return f"It cannot be judged, so everyone gets the control until {until}."


def _silent_log(look: StepLook) -> str | None:
    """This reads all live traffic, which goes on while the canary is not served."""
    counts, grace = look.counts, STALE_LOOKS * max(look.design.look_every, QUARTER_HOUR) / QUARTER_HOUR
    exposures, every_quarter = _rows(counts, "exposures"), dict.fromkeys(range(counts.day + 1), 1)
    for log, rows in {"exposures": exposures, **_volumes(counts)}.items():
        for first, end, due in _silences(every_quarter if log == "exposures" else exposures, rows, counts.day):
            if end > counts.day and end - first > grace and due >= DUE_BY_NOW:
                return log
        if not rows and counts.day + 1 > grace and look.units[1] >= look.design.min_units:
            return log
    return None


def _blinding_share(look: StepLook) -> float:
    """Return the share of an arm's turns that its dominant users have, if it is enough to hide harm.

    A ratio is also judged without such users. A quantile or a corrected judge cannot be.
    """
    design, counts = look.counts.design, look.counts
    if not (exposed := [test for test in look.guardrails if needs_every_unit(design, test.metric)]):
        return 0
    places = (counts.place(len(design.metrics), arm) for arm in (0, TREATMENT))
    share = max(sum(unit.shares[1] or 0 for unit in counts.evidence.dominant_units.get(at, ())) for at in places)
    # A far smaller share can fill the tail of a quantile, which then has no interval.
    lacks_interval = look.units[1] >= look.design.min_units and not all(test.excess for test in exposed)
    return share if lacks_interval or share >= BLINDING_SHARE else 0


@check("stale_logs")
def _stale_logs(step_look: StepLook) -> Finding:
    counts, exposures = step_look.counts, Counter[int]()
    for row in counts.fates:
        if row.log == "exposures" and row.arm_index is not None:
            exposures[row.row_day] += row.row_count
    fix = "Check that the services run, and that their logs arrive. No step passes until they do."
    if not exposures:
        return Finding("hold", None, f"No exposure of this step is in the logs. {fix}")
    last = max(exposures)
    unseen = min(counts.day + 1, counts.calendar.index(step_look.run.due)) - (last + 1)
    is_late = (counts.day - last) * QUARTER_HOUR > step_look.design.look_every
    if is_late or unseen * exposures.total() / (last + 1) >= DUE_BY_NOW:
        return Finding("hold", None, f"The canary's exposures stop at {_time(counts, last + 1)}. {fix}")
    for log, rows in _volumes(counts).items():
        if max(rows, default=-1) < 0:
            return Finding("hold", None, f"The {log} log has no row since this step began. {fix}")
        for first, end, due in _silences(_rows(counts, "exposures"), rows, counts.day):
            if end > counts.day and due >= DUE_BY_NOW:
                found = f"The {log} log stops at {_time(counts, first)}, but the exposures go on."
                return Finding("hold", None, f"{found} {fix}")
    return Finding("pass", None, "The logs reach this look.")


@check("log_gaps", CANARY)
def _log_gaps(look: Look) -> Finding:
    return empty_paths(look) or _gaps_in_time(look)


def _gaps_in_time(counts: Look) -> Finding:
    fix = "Deliver the missing files. If there was truly nothing to log, say so under `accept: {log_gaps: REASON}`."
    exposures = _by_hour(_rows(counts, "exposures"))
    for log, rows in _volumes(counts).items():
        silences = _silences(_rows(counts, "exposures"), rows, counts.day)
        gaps = [first for first, end, due in silences if end <= counts.day and due >= DUE_IN_A_GAP]
        if gaps := gaps + [hour * QUARTERS_IN_AN_HOUR for hour in gap_days(_by_hour(rows), exposures)]:
            return Finding("hold", None, f"The {log} log has a gap from about {_time(counts, min(gaps))}. {fix}")
    if silence := next(_silences_of_arms(counts), None):
        return Finding("hold", None, f"{silence} {fix}")
    return Finding("pass", None, "No needed log has a gap.")


def _silences_of_arms(counts: Look) -> Iterator[str]:
    """Other traffic can keep a log busy while this canary's rows, or one arm's, have stopped."""
    events = {event for metric in counts.design.deciding_metrics.values() for event in metric.events}
    series: dict[tuple[str, str], Counter[int]] = defaultdict(Counter)
    for row in counts.counted_rows:
        subjects = [row.log] if row.log in counts.design.deciding_logs else []
        if row.event in events:
            subjects.append(f"{row.event} events")
        for what in subjects:
            for whose in (f"The {ARMS[row.arm_index or 0]}", "The canary"):
                series[whose, what][row.look_day] += row.row_count
    for (whose, what), rows in sorted(series.items()):
        for first, end, due in _silences(series.get((whose, "exposures"), {}), rows, counts.cutoff):
            if what != "scores" and due >= (DUE_BY_NOW if end > counts.cutoff else DUE_IN_A_GAP):
                yield f"{whose} has no {what} in its sessions from {_time(counts, first)} until {_time(counts, end)}."


def _rows(counts: Look, log: str) -> dict[int, int]:
    return {day: row.distinct_rows for day, row in counts.log_days[log].items() if row.distinct_rows}


def _volumes(counts: Look) -> dict[str, dict[int, int]]:
    """Of all live traffic, by quarter of an hour. Scores are written later, so they have no gaps."""
    return {log: _rows(counts, log) for log in counts.design.deciding_logs if log not in ("exposures", "scores")}


def _by_hour(rows: Mapping[int, int]) -> Counter[int]:
    hours = Counter[int]()
    for quarter, count in rows.items():
        hours[quarter // QUARTERS_IN_AN_HOUR] += count
    return hours


def _silences(exposures: Mapping[int, int], rows: Mapping[int, int], last: int) -> Iterator[tuple[int, int, float]]:
    """Each stretch of the step without a row, and how many the other times would have had on its exposures."""
    total, logged = sum(exposures.values()), sum(rows.values())
    for has_rows, group in groupby(range(last + 1), rows.__contains__):
        quarters = list(group)
        exposed = sum(exposures.get(quarter, 0) for quarter in quarters)
        if not has_rows and exposed < total:
            yield quarters[0], quarters[-1] + 1, logged * exposed / (total - exposed)


def _time(counts: Look, quarter: int) -> str:
    return clock(counts.calendar.date_of(quarter))
