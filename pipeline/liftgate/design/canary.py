"""The design of a canary: a variant that is served to a growing share of users, for as long as it does no harm."""

from datetime import date, datetime, timedelta
from itertools import pairwise
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, model_validator

from liftgate.design.calendar import QUARTER_HOUR, Calendar, QuarterHours
from liftgate.design.fields import Duration, Instant, KeyProblem, Number, Section, Text, Window
from liftgate.design.live import LiveDesign
from liftgate.design.metrics import MetricWindow
from liftgate.design.online import OnlineDesign

ARMS = ("control", "treatment")
LONGEST_WAIT = timedelta(days=14)
"""After its hours, a step that has not passed by then ends the canary."""
STALE_LOOKS = 3
"""A test is not served when nobody has looked at it, or could see its logs, for longer than this many looks."""


class Step(Section):
    share: Annotated[Number, Field(ge=0.0001, le=0.9999)]
    hours: Annotated[float, Field(gt=0, le=24 * 60)]

    @model_validator(mode="before")
    @classmethod
    def _keeps_a_control(cls, given: Any) -> Any:
        if isinstance(given, dict) and str(given.get("share")) in ("1", "1.0", "100%"):
            raise KeyProblem(("share",), "would leave no control to compare with. An approval gives it to everyone.")
        return given

    @property
    def length(self) -> timedelta:
        return timedelta(hours=self.hours)


class CanaryDesign(LiveDesign):
    kind: Literal["canary"]
    variants: dict[Text, Text]
    salt: Text
    start: Instant
    steps: Annotated[tuple[Step, ...], Field(min_length=1, max_length=20)]
    look_every: Window = timedelta(hours=1)
    min_units: Annotated[int, Field(ge=2)] = 100
    warm_up: Duration = timedelta(0)

    @model_validator(mode="after")
    def _canary_agrees(self) -> Self:
        if self.variants.keys() != set(ARMS):
            raise KeyProblem(("variants",), "name the two arms' variants, such as {control: v1, treatment: v2}.")
        for at, (before, step) in enumerate(pairwise(self.steps), 1):
            if step.share < before.share:
                raise KeyProblem(("steps", at, "share"), "is below the share before it. List the steps as they grow.")
        if self.look_every > timedelta(days=1):
            raise KeyProblem(("look_every",), "use at most 1d.")
        if self.warm_up >= min(step.length for step in self.steps):
            raise KeyProblem(("warm_up",), "would leave a step without latencies. Make it shorter than every step.")
        return self

    def require_criteria(self) -> None:
        if self.primary or "analysis" in self.model_fields_set:
            key = "primary" if self.primary else "analysis"
            raise KeyProblem((key,), "does not apply to a canary, which only watches for harm. Use a live test.")
        if not self.guardrails:
            raise KeyProblem(("guardrails",), "is missing. Name the metrics that must not get worse.")

    @property
    def arm_names(self) -> list[str]:
        return list(ARMS)

    @property
    def planned_end(self) -> datetime:
        return self.start + sum((step.length for step in self.steps), timedelta())

    def step_design(self, step: Step, first: datetime, end: datetime) -> "StepDesign":
        """For the sessions that start from `first` until `end`, which are whole quarters of an hour."""
        keys = {name: getattr(self, name) for name in LiveDesign.model_fields.keys() - {"kind"}}
        return StepDesign.model_construct(
            **keys,
            kind="online",
            arms=dict(zip(ARMS, (1 - step.share, step.share), strict=True)),
            salt=self.salt,
            start=first,
            end=max(end - QUARTER_HOUR, first),
            # The model is often the change.
            same_model=False,
            look_every=self.look_every,
            length=step.length,
            warm_from=first + self.warm_up if self.warm_up else None,
        )


class StepDesign(OnlineDesign):
    """One step as a live test whose days are quarters of an hour. It is counted by the same models."""

    look_every: timedelta
    length: timedelta
    warm_from: datetime | None = None
    """Latencies count from then on."""

    def calendar_of(self, window: MetricWindow) -> Calendar:
        return QuarterHours(self.start, self.end, ZoneInfo("UTC"), window.length)

    def last_row(self, through: date) -> date:
        return self.calendar.final_day
