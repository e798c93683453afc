"""What the warehouse must compute for a design. Equal scopes and analyses are computed once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Literal

from liftgate.design.calendar import ONE_DAY, Calendar, days_between
from liftgate.design.fields import fold
from liftgate.design.log_columns import column_key
from liftgate.design.metrics import BUILT_IN_SUMS, Cap, Sum
from liftgate.design.offline import Case, OfflineDesign
from liftgate.design.online import OnlineDesign
from liftgate.design.project import Project

UNANSWERED_RATE = (Sum("unanswered_turns"), Sum("turns"))
ANSWERED_TURNS, UNPRICED_CALLS = Sum("answered_turns"), Sum("unpriced_calls")
COMMON_MEASURES = (*map(Sum, BUILT_IN_SUMS), UNANSWERED_RATE[0], ANSWERED_TURNS, UNPRICED_CALLS)


@dataclass(frozen=True)
class Scope:
    """A choice of exposures, and the rules that make sessions of them."""

    calendar: Calendar
    logged_as: str | None
    """None takes every exposure."""
    role: Literal["test", "history", "backtest"]
    """A backtest has all its users in one arm, to plan a test or to split them anew."""
    salt: str | None
    first_day: date
    last_session_day: date
    last_day: date
    excluded_days: tuple[date, ...]
    session_gap: timedelta | None
    clock_skew: timedelta
    joins_by_session: bool


@dataclass(frozen=True)
class Analysis:
    """Scopes with arms and metrics. Arms and metrics are known by their position."""

    scope: Scope
    history: Scope | None
    arms: tuple[tuple[str, float], ...]
    ratios: tuple[tuple[int, Sum, Sum], ...]
    quantiles: tuple[tuple[int, float], ...]
    caps: tuple[tuple[int, Cap], ...]
    covariate_positions: tuple[int, ...]
    dimension_positions: tuple[int, ...]
    same_model: bool
    deciding: tuple[int, ...]

    @cached_property
    def measures(self) -> list[Sum]:
        """Everything that is summed for each user. Those that every analysis has come first."""
        return [*COMMON_MEASURES, *sorted({part for _, *parts in self.ratios for part in parts if part.events})]


@dataclass(frozen=True)
class Experiment:
    """A design in one run."""

    name: str
    design: OnlineDesign
    analysis: Analysis
    days: tuple[date, ...]
    """The as-of days that get rows."""

    @property
    def is_finished(self) -> bool:
        return bool(self.days) and self.days[-1] == self.design.last_row(date.max)

    @property
    def last_cutoff(self) -> int:
        """The day number of the newest cutoff, or -1 before the first."""
        cutoff = self.design.calendar.cutoff(self.days[-1]) if self.days else None
        return self.design.calendar.index(cutoff) if cutoff else -1


def plan_experiment(project: Project, name: str, through: date, ramp_start: date) -> Experiment:
    """`ramp_start` is the start of the first phase that is logged under the same name."""
    return _plan(project, name, project.online[name], through, ramp_start)


def plan_backtest(project: Project, name: str, first: date, last: date, logged_as: str | None) -> Experiment:
    """A design's metrics over other days, for the users of one logged experiment or for all."""
    given = project.online[name]
    keys = {key: getattr(given, key) for key in OnlineDesign.model_fields}
    design = OnlineDesign.model_construct(**keys | {"start": first, "end": last, "stopped": None, "dimensions": ()})
    # No file's name has a slash, so no experiment has this one.
    experiment = _plan(project, f"backtest/{name}", design, date.max, first)
    scope = replace(experiment.analysis.scope, logged_as=logged_as and fold(logged_as), role="backtest", salt=None)
    return replace(experiment, analysis=replace(experiment.analysis, scope=scope, arms=(("", 1),), same_model=False))


def _plan(project: Project, name: str, design: OnlineDesign, through: date, ramp_start: date) -> Experiment:
    metrics = list(enumerate(design.metrics.values()))
    ratios = [(index, metric.sums[0], metric.sums[1]) for index, metric in metrics if metric.sums]
    history_days = design.history_days(ramp_start)
    analysis = Analysis(
        scope=_scope(project, design, fold(design.logged_as), design.start, design.end, design.calendar.final_day),
        history=_scope(project, design, None, history_days[0], history_days[-1], history_days[-1])
        if history_days
        else None,
        arms=tuple((fold(arm), weight) for arm, weight in design.arms.items()),
        ratios=(*ratios, *((index, *pair) for index, pair in enumerate(check_ratios(design), len(metrics)))),
        quantiles=tuple((index, metric.quantile) for index, metric in metrics if metric.quantile),
        caps=tuple((index, metric.cap) for index, metric in metrics if metric.cap),
        covariate_positions=tuple(attribute_position(project, column) for column in design.cuped.columns),
        dimension_positions=tuple(attribute_position(project, column) for column in design.dimensions),
        same_model=design.same_model,
        deciding=tuple(index for index, name in enumerate(design.metrics) if name in design.deciding_metrics),
    )
    return Experiment(name, design, analysis, tuple(days_between(design.start, design.last_row(through))))


def check_ratios(design: OnlineDesign) -> list[tuple[Sum, Sum]]:
    """The ratios that health checks read. They follow the design's metrics."""
    valued = sorted({part for metric in design.deciding_metrics.values() for part in metric.sums if part.kind == "sum"})
    return [UNANSWERED_RATE, *((Sum("empty_values", one.events), Sum("count", one.events)) for one in valued)]


def attribute_position(project: Project, column: str) -> int:
    """Where an exposure's `attributes` hold a column, counting from 1."""
    return project.attribute_columns("exposures").index(column_key(column)) + 1


def _scope(
    project: Project, design: OnlineDesign, logged_as: str | None, first: date, last_session: date, last: date
) -> Scope:
    calendar = design.calendar
    if logged_as is None:
        # History's days count back from its own end, so that designs with other dates can share it.
        calendar = Calendar(last + ONE_DAY, last + ONE_DAY, calendar.zone, calendar.window)
    excluded = tuple(sorted(day for day in design.excluded_days if first <= day <= last))
    outcomes = project.settings.of_log("outcomes")
    rules = excluded, design.session_gap, outcomes.clock_skew, outcomes.join == "session"
    if logged_as is None:
        return Scope(calendar, None, "history", None, first, last_session, last, *rules)
    return Scope(calendar, logged_as, "test", design.salt, first, last_session, last, *rules)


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
