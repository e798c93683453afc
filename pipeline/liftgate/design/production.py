"""All live traffic, as a test with one arm. Its metrics are the shared ones of liftgate.yaml."""

from datetime import date, timedelta
from functools import cached_property

from liftgate.design.fields import duration_text
from liftgate.design.live_expressions import kind_problem, written_expressions
from liftgate.design.metrics import Metric, MetricWindow
from liftgate.design.online import OnlineDesign
from liftgate.design.settings import Settings

PRODUCTION = "(production)"
"""Stands as the experiment of findings about all live traffic."""
TYPED_NAME = "production"
"""What commands call it, and the name of its one arm."""
GRADED_TURNS_A_DAY = 50
FEWEST_DAYS, STEP_DAYS = 56, 28
"""The days that are kept, and how far their start moves at a time. Each move counts them all again."""


class ProductionDesign(OnlineDesign):
    @cached_property
    def deciding_windows(self) -> list[MetricWindow]:
        return [MetricWindow(self.outcome_window)]

    def through(self, first_logged: date, last_logged: date) -> "ProductionDesign":
        """Return it for the newest eight to twelve weeks of the logs."""
        start = date.fromordinal((last_logged.toordinal() - FEWEST_DAYS - 1) // STEP_DAYS * STEP_DAYS + 1)
        end, start = start + timedelta(FEWEST_DAYS + STEP_DAYS), max(start, first_logged)
        return self.with_keys(start=start, end=end, graded_turns=self.graded_turns * ((end - start).days + 1))


def production_design(settings: Settings) -> tuple[ProductionDesign, dict[str, str]]:
    """Return it without its days, and why each shared metric that it lacks cannot be watched."""
    production = settings.production
    design = ProductionDesign.model_construct(
        kind="online",
        logged_as=TYPED_NAME,
        arms={TYPED_NAME: 1},
        start=date.min,
        end=date.min,
        same_model=False,
        metrics=settings.metrics,
        graded_turns=production.graded_turns_a_day or GRADED_TURNS_A_DAY,
        **{key: getattr(production, key) for key in ("outcome_window", "session_gap", "timezone", "graders")},
    )
    left_out = {name: why for name, metric in design.metrics.items() if (why := _unwatchable(metric, design))}
    for written in written_expressions(design):
        if problem := kind_problem(written, settings):
            left_out[written.key[1]] = f"its `{written.key[-1]}` {problem}"
    metrics = {name: metric for name, metric in design.metrics.items() if name not in left_out}
    return design.with_keys(metrics=metrics), left_out


def _unwatchable(metric: Metric, design: ProductionDesign) -> str | None:
    if metric.since == "first_exposure":
        return "it starts with a user's first exposure to a test, and production has none."
    if any(measure.after >= (measure.window or design.outcome_window) for measure in metric.written.values()):
        window = duration_text(design.outcome_window)
        return f"its `after` is beyond production's window of {window}. Give it a `window`."
    return None
