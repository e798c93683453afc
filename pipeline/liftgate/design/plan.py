"""What the warehouse must compute for a design. Equal scopes and analyses are computed once."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Any, Literal

from liftgate.design.calendar import ONE_DAY, QUARTER_HOUR, Calendar, days_between
from liftgate.design.canary import StepDesign
from liftgate.design.cases import Case
from liftgate.design.check_ratios import UNANSWERED_RATE, check_ratios, first_sessions_index, judged_measures
from liftgate.design.contracts import SOFT_VIOLATIONS, Contract
from liftgate.design.fields import fold
from liftgate.design.log_columns import column_key
from liftgate.design.measures import BUILT_IN_SUMS, Measure, Selection
from liftgate.design.metrics import Cap, MetricWindow
from liftgate.design.offline import OfflineDesign
from liftgate.design.online import OnlineDesign
from liftgate.design.production import PRODUCTION, ProductionDesign
from liftgate.design.project import Project
from liftgate.design.ramps import Period

UNPRICED_CALLS = Measure("turns", value="unpriced_calls")
COMMON_MEASURES = (*BUILT_IN_SUMS.values(), UNANSWERED_RATE[0], UNPRICED_CALLS)


@dataclass(frozen=True)
class Scope:
    """A choice of exposures, and the rules that make sessions of them."""

    calendar: Calendar
    logged_as: str | None
    """None takes every exposure."""
    role: Literal["test", "history", "backtest"]
    """A backtest has all its users in one arm, to plan a test, to split them anew, or to watch production."""
    salt: str | None
    first_day: date
    last_session_day: date
    last_day: date
    excluded_days: tuple[date, ...]
    session_gap: timedelta | None
    clock_skew: timedelta
    joins_by_session: bool
    unit: str | None
    """The key of its column. None is the user."""
    reads_scores: bool
    rubric_digests: tuple[str, ...] = ()
    """Scores that name another rubric do not count."""
    population: str | None = None
    trigger: str | None = None
    since_first: bool = False
    """Whether a unit's sessions share one window, which starts with the first."""
    contracts: Mapping[str, Contract] = field(default_factory=dict, hash=False)
    cut_short_at: datetime | None = None
    """No session starts from then on."""
    phase_days: tuple[int, ...] = ()
    """The day on which each later phase of a ramp begins. Everyone is enrolled anew then, as another unit."""


@dataclass(frozen=True)
class Analysis:
    """Scopes with arms, and the metrics of one window. Arms and metrics are known by their position in the design."""

    scope: Scope
    history: Scope | None
    periods: tuple[Period, ...]
    ratios: tuple[tuple[int, Measure, Measure], ...]
    quantiles: tuple[tuple[int, float, Measure], ...]
    """Each with the measure that counts its values."""
    judged: tuple[tuple[int, tuple[Measure, ...]], ...]
    trusted_grader: str | None
    caps: tuple[tuple[int, Cap], ...]
    covariate_positions: tuple[int, ...]
    dimension_positions: tuple[int, ...]
    same_model: bool
    deciding: tuple[int, ...]
    is_main: bool
    looks: tuple[timedelta, timedelta] | None = None
    """Of a canary's step: the time between its looks, and its length. A live test has a look each day."""
    is_daily: bool = False
    """Whether each look counts only its own day's sessions, as production's do."""

    @property
    def is_ramp(self) -> bool:
        return len(self.periods) > 1

    @property
    def own_measures(self) -> list[Measure]:
        of_ratios = [part for _, *parts in self.ratios for part in parts]
        of_judged = [part for _, parts in self.judged for part in parts]
        return [*of_ratios, *(count for *_, count in self.quantiles), *of_judged]

    @cached_property
    def measures(self) -> list[Measure]:
        """Everything that is summed for each user. Those that every analysis has come first."""
        return [*COMMON_MEASURES, *sorted(set(self.own_measures).difference(COMMON_MEASURES), key=repr)]

    def of_metrics(self, indices: Collection[int]) -> "Analysis":
        """Return the analysis of only these metrics, without its segments."""
        kept: dict[str, Any] = {
            name: tuple(entry for entry in getattr(self, name) if entry[0] in indices)
            for name in ("ratios", "quantiles", "judged", "caps")
        }
        return replace(self, **kept, dimension_positions=(), deciding=(), same_model=False, is_main=False)

    @cached_property
    def selections(self) -> list[Selection]:
        return list(dict.fromkeys(measure.among for measure in self.measures if measure.among))


@dataclass(frozen=True)
class Experiment:
    """A design in one run, with the analysis of one of its windows."""

    name: str
    design: OnlineDesign
    analysis: Analysis
    days: tuple[date, ...]
    """The as-of days that get rows."""
    window: MetricWindow
    others: tuple["Experiment", ...] = ()
    """The same for each further window. Only the main one has these."""

    @property
    def by_window(self) -> dict[MetricWindow, "Experiment"]:
        return {experiment.window: experiment for experiment in (self, *self.others)}

    @property
    def is_finished(self) -> bool:
        return bool(self.days) and self.days[-1] == self.design.last_row(date.max)

    @property
    def last_cutoff(self) -> int:
        """The day number of the newest cutoff, or -1 before the first."""
        calendar = self.analysis.scope.calendar
        cutoff = calendar.cutoff(self.days[-1]) if self.days else None
        return calendar.index(cutoff) if cutoff else -1

    @property
    def cutoffs(self) -> list[int]:
        """The day numbers up to which a look counts."""
        calendar = self.analysis.scope.calendar
        if not self.analysis.looks:
            return list(range(self.last_cutoff + 1))
        return sorted({calendar.index(cutoff) for day in self.days if (cutoff := calendar.cutoff(day))})

    def counted(self, measure: Measure) -> Measure:
        """A measure of the design, as the analysis has it."""
        return measure.within(self.window.length, self.design.outcome_window)


def plan_experiment(project: Project, name: str, through: date, ramp_start: date) -> Experiment:
    """`ramp_start` is the start of the first phase that is logged under the same name."""
    design = project.online[name]
    return plan_days(project, name, design, tuple(days_between(design.start, design.last_row(through))), ramp_start)


def plan_step(project: Project, name: str, design: StepDesign, looks: Sequence[datetime]) -> Experiment:
    """One step of a canary is a test of its own. A look sees the quarter of an hour that ends with it."""
    return plan_days(project, name, design, tuple(at - QUARTER_HOUR for at in looks), design.start)


def plan_days(
    project: Project, name: str, design: OnlineDesign, days: tuple[date, ...], ramp_start: date
) -> Experiment:
    """Plan a design, which need not be one of the project's, for these as-of days."""
    overall = [window._replace(is_overall=True) for window in design.deciding_windows if design.trigger]
    main, *others = (
        Experiment(name, design, _analysis(project, design, window, ramp_start), days, window)
        for window in (*_windows(design), *overall)
    )
    return replace(main, others=tuple(others))


def plan_backtest(project: Project, name: str, first: date, last: date, logged_as: str | None) -> Experiment:
    """A design's metrics over other days, for the users of one logged experiment or for all."""
    given = project.online[name]
    design = given.with_keys(start=first, end=last, phases=(), stopped=None, dimensions=(), trusted_grader=None)
    days = tuple(days_between(first, design.last_row(date.max)))

    # No file's name has a slash, so no experiment has this one.
    return _in_one_arm(project, f"backtest/{name}", design, days, logged_as)


def plan_production(project: Project, design: ProductionDesign, last_day: date) -> Experiment:
    return _in_one_arm(project, PRODUCTION, design, tuple(days_between(design.start, last_day)), None)


def _in_one_arm(
    project: Project, name: str, design: OnlineDesign, days: tuple[date, ...], logged_as: str | None
) -> Experiment:
    def of_window(window: MetricWindow) -> Experiment:
        analysis = _analysis(project, design, window, design.start)
        scope = replace(analysis.scope, logged_as=logged_as and fold(logged_as), role="backtest", salt=None)
        everyone = Period(range(design.calendar.days), {"": 1})
        analysis = replace(analysis, scope=scope, periods=(everyone,), same_model=False, is_main=False)
        return Experiment(name, design, replace(analysis, is_daily=name == PRODUCTION), days, window)

    main, *others = map(of_window, _windows(design))
    return replace(main, others=tuple(others))


def _windows(design: OnlineDesign) -> list[MetricWindow]:
    return list(dict.fromkeys([design.main_window, *design.windows.values()]))


def _analysis(project: Project, design: OnlineDesign, window: MetricWindow, ramp_start: date) -> Analysis:
    warm_from = design.warm_from if isinstance(design, StepDesign) else None
    timed = [index for index, metric in enumerate(design.metrics.values()) if "latency_ms" in metric.call_columns]

    def counted(measure: Measure, index: int) -> Measure:
        measure = measure.within(window.length, design.outcome_window)
        return replace(measure, not_before=warm_from) if index in timed else measure

    names = {name for name, of_metric in design.windows.items() if of_metric == window._replace(is_overall=False)}
    if window.is_overall:
        names &= set(design.deciding_metrics)
    metrics = {index: metric for index, (name, metric) in enumerate(design.metrics.items()) if name in names}
    ratios = {index: metric.sums for index, metric in metrics.items() if metric.sums}
    ratios |= {index: ratio.sums for index, ratio in check_ratios(design).items() if ratio.metric in names}
    caps = {index: metric.cap for index, metric in metrics.items()}
    if design.primary and (first := first_sessions_index(design)) in ratios:
        caps[first] = design.metrics[design.primary].cap
    scope = _scope(project, design, window, any("scores" in metric.logs for metric in metrics.values()))
    soft = design.contracts_of("soft") if SOFT_VIOLATIONS in names else {}
    scope = replace(scope, contracts=design.contracts if window == design.main_window else soft)
    history_days = design.history_days(ramp_start)
    return Analysis(
        scope=scope,
        history=_history(replace(scope, contracts=soft), design, history_days) if history_days else None,
        periods=tuple(
            Period(period.days, {fold(arm): weight for arm, weight in period.arms.items()}) for period in design.periods
        ),
        ratios=(
            *((index, counted(top, index), counted(bottom, index)) for index, (top, bottom) in ratios.items()),
            (len(design.metrics), *UNANSWERED_RATE),
        ),
        quantiles=tuple(
            (index, metric.quantile, replace(counted(metric.values, index), adds="presence"))
            for index, metric in metrics.items()
            if metric.quantile and metric.values
        ),
        judged=tuple(
            (index, tuple(counted(part, index) for part in judged_measures(metric.sums[0], trusted)))
            for index, metric in metrics.items()
            if (trusted := design.corrector_of(metric))
        ),
        trusted_grader=design.trusted_grader and fold(design.trusted_grader),
        caps=tuple((index, cap) for index, cap in caps.items() if cap),
        covariate_positions=tuple(attribute_position(project, column) for column in design.cuped.columns),
        dimension_positions=tuple(attribute_position(project, column) for column in design.dimensions),
        same_model=design.same_model and window == design.main_window,
        deciding=tuple(index for index, name in enumerate(design.metrics) if name in design.deciding_metrics),
        is_main=window == design.main_window and not isinstance(design, StepDesign),
        looks=(design.look_every, design.length) if isinstance(design, StepDesign) else None,
    )


def attribute_position(project: Project, column: str, log: str = "exposures") -> int:
    """Where a row's `attributes` hold a column, counting from 1."""
    return project.attribute_columns(log).index(column_key(column)) + 1


def _scope(project: Project, design: OnlineDesign, window: MetricWindow, reads_scores: bool) -> Scope:
    calendar, outcomes = design.calendar_of(window), project.settings.of_log("outcomes")
    rubrics = design.rubrics(project.settings) if reads_scores else []
    last_day = max(calendar.final_day, design.calendar.final_day)
    return Scope(
        calendar=calendar,
        logged_as=fold(design.logged_as),
        role="test",
        salt=design.salt,
        first_day=design.start,
        last_session_day=design.end,
        last_day=last_day,
        excluded_days=_excluded(design, design.start, last_day),
        session_gap=design.session_gap,
        clock_skew=outcomes.clock_skew,
        joins_by_session=outcomes.join == "session",
        unit=project.unit_of(design),
        reads_scores=reads_scores,
        rubric_digests=tuple(sorted(key for rubric in rubrics for key in (rubric.score_digest, rubric.label_digest))),
        population=design.population,
        trigger=None if window.is_overall else design.trigger,
        since_first=window.since == "first_exposure",
        cut_short_at=design.cut_short_at,
        phase_days=tuple(period.days.start for period in design.periods[1:]),
    )


def _history(test: Scope, design: OnlineDesign, days: list[date]) -> Scope:
    first, last = days[0], days[-1]
    return replace(
        test,
        # History's days count back from its own end, so that designs with other dates can share it.
        calendar=replace(test.calendar, start=last + ONE_DAY, end=last + ONE_DAY),
        logged_as=None,
        role="history",
        salt=None,
        first_day=first,
        last_session_day=last,
        last_day=last,
        excluded_days=_excluded(design, first, last),
        population=None,
        trigger=None,
        since_first=False,
        cut_short_at=None,
        phase_days=(),
    )


def _excluded(design: OnlineDesign, first: date, last: date) -> tuple[date, ...]:
    return tuple(sorted(day for day in design.excluded_days if first <= day <= last))


@dataclass(frozen=True)
class GoldenSet:
    """An offline design in one run."""

    name: str
    design: OfflineDesign
    through: date | None
    """The last day whose trials count. None takes them all."""
    cases: Mapping[str, Case] | None
    digests: Mapping[str, str]
    """For each arm whose file Liftgate has run, that file's digest today."""
    edited: Sequence[str]
    """The other files that changed after Liftgate ran it."""
    attempts_from_us: int = 0
    """When it was first run against the commit that is its baseline now."""
