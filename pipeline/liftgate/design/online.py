"""The design of a live A/B test."""

from datetime import date, timedelta
from functools import cached_property
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, model_validator

from liftgate.design.calendar import Calendar, days_between
from liftgate.design.fields import Day, KeyProblem, Names, Number, Prose, Section, Text, Window, Zone, choices, fold
from liftgate.design.metrics import Limit, Metric

MAX_ARMS = 50
MAX_METRICS = 50
MAX_COLUMNS = 10
MAX_DAYS = 366
# Every weekday is seen before a win ships early.
FEWEST_DAYS_TO_SHIP = 7

Alpha = Annotated[Number, Field(ge=1e-9, le=0.5)]
Role = Literal["primary", "guardrail", "secondary"]


class Cuped(Section):
    days: Annotated[int, Field(ge=0, le=MAX_DAYS)] = 0
    columns: Annotated[Names, Field(max_length=MAX_COLUMNS)] = ()


class Exclusion(Section):
    first: Day = Field(alias="from")
    last: Day = Field(alias="to")
    reason: Prose = ""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if not 0 <= (self.last - self.first).days <= MAX_DAYS:
            raise KeyProblem(("to",), f"use a day on or after `from` ({self.first}), and within a year of it.")
        return self


class OnlineDesign(Section):
    kind: Literal["online"]
    hypothesis: Prose = ""
    arms: Annotated[dict[Text, Annotated[Number, Field(gt=0, le=1e12)]], Field(min_length=2, max_length=MAX_ARMS)]
    salt: Text | None = None
    start: Day
    end: Day
    timezone: Zone = "UTC"
    outcome_window: Window
    alpha: Alpha = 0.05
    srm_alpha: Alpha = 0.005
    analysis: Literal["fixed", "sequential"] = "fixed"
    same_model: bool = True
    logged_as: Text
    cuped: Cuped = Cuped()
    dimensions: Annotated[Names, Field(max_length=MAX_COLUMNS)] = ()
    variants: dict[Text, Text] = Field(default_factory=dict)
    exclude: Annotated[tuple[Exclusion, ...], Field(max_length=MAX_DAYS)] = ()
    stopped: Day | None = None
    amended: Prose = ""
    primary: Text | None = None
    min_effect: Limit | None = None
    guardrails: dict[Text, Limit] = Field(default_factory=dict)
    metrics: Annotated[dict[Text, Metric], Field(min_length=1, max_length=MAX_METRICS)]

    @model_validator(mode="after")
    def _dates_agree(self) -> Self:
        if not 0 <= (self.end - self.start).days < MAX_DAYS:
            raise KeyProblem(("end",), f"use a day on or after `start` ({self.start}), and within a year of it.")
        if self.stopped and self.stopped < self.start:
            raise KeyProblem(("stopped",), f"use a day on or after `start` ({self.start}).")
        return self

    @model_validator(mode="after")
    def _arms_agree(self) -> Self:
        if len({fold(arm) for arm in self.arms}) < len(self.arms):
            raise KeyProblem(("arms",), "two names differ only in case, which the logs cannot tell apart. Rename one.")
        for arm in self.variants:
            if arm not in self.arms:
                raise KeyProblem(("variants", arm), f"is not an arm. {choices(arm, list(self.arms))}")
        return self

    @model_validator(mode="after")
    def _criteria_agree(self) -> Self:
        if not self.primary and not self.guardrails:
            raise KeyProblem(("primary",), "is missing, and so are guardrails. Name the metric that should improve.")
        if self.primary and self.primary not in self.metrics:
            raise KeyProblem(("primary",), f"is not under `metrics`. {choices(self.primary, list(self.metrics))}")
        if self.min_effect and not (self.primary and self.min_effect.amount(1)):
            raise KeyProblem(("min_effect",), "is the least gain in `primary` worth finding. Give both, and above 0.")
        for name in self.guardrails:
            if name not in self.metrics:
                raise KeyProblem(("guardrails", name), f"is not under `metrics`. {choices(name, list(self.metrics))}")
            if name == self.primary:
                raise KeyProblem(("guardrails", name), "is the primary metric, which must improve. Remove this limit.")
        return self

    @property
    def control(self) -> str:
        return next(iter(self.arms))

    @property
    def treatments(self) -> list[str]:
        return list(self.arms)[1:]

    @property
    def shares(self) -> dict[str, float]:
        total = sum(self.arms.values())
        return {arm: weight / total for arm, weight in self.arms.items()}

    @cached_property
    def calendar(self) -> Calendar:
        return Calendar(self.start, self.end, ZoneInfo(self.timezone), self.outcome_window)

    @cached_property
    def excluded_days(self) -> frozenset[date]:
        return frozenset(day for outage in self.exclude for day in days_between(outage.first, outage.last))

    @property
    def deciding_metrics(self) -> dict[str, Metric]:
        return {name: metric for name, metric in self.metrics.items() if self.role(name) != "secondary"}

    @property
    def needed_logs(self) -> list[str]:
        """The logs that the primary metric or a guardrail reads."""
        return sorted({"exposures"}.union(*(metric.logs for metric in self.deciding_metrics.values())))

    def role(self, metric: str) -> Role:
        if metric == self.primary:
            return "primary"
        return "guardrail" if metric in self.guardrails else "secondary"

    def alpha_of(self, metric: str) -> float:
        return self.alpha / len(self.treatments) if metric == self.primary else self.alpha

    @cached_property
    def earliest_cutoff_to_ship(self) -> date:
        observed = [day for day in days_between(self.start, self.end) if day not in self.excluded_days]
        is_early = self.analysis == "sequential" and len(observed) >= FEWEST_DAYS_TO_SHIP
        return observed[FEWEST_DAYS_TO_SHIP - 1] if is_early else self.end

    def last_row(self, through: date) -> date:
        """The newest as-of day that gets a row. It is before `start` when there is none yet."""
        return min(through, self.calendar.final_day, self.stopped or through)

    def history_days(self, ramp_start: date) -> list[date]:
        return days_between(ramp_start - timedelta(self.cuped.days), ramp_start - timedelta(1))
