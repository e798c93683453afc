"""Metrics that a user names or defines for one question."""

from collections.abc import Mapping, Sequence
from typing import Any

from liftgate.design.fields import choices
from liftgate.design.live_expressions import Written, kind_problem
from liftgate.design.metrics import Metric
from liftgate.design.online import NO_FIRST_EXPOSURE, OnlineDesign
from liftgate.design.settings import Settings
from liftgate.design.yaml_file import parse_text, validated
from liftgate.errors import LiftgateError

LABEL = "--metric"


def typed_metrics(
    given: Sequence[str | Mapping[str, Any]], design: OnlineDesign, settings: Settings
) -> dict[str, Metric]:
    """Each is a name, a definition, or definitions under names of their own. A bare definition is its own name."""
    known, metrics = settings.metrics | design.metrics, dict[str, Metric]()
    for entry in given:
        if isinstance(entry, str) and entry.strip() in known:
            metrics[entry.strip()] = known[entry.strip()]
            continue
        if isinstance(entry, str) and ":" not in entry:
            raise LiftgateError(
                f"{LABEL} {entry}: is no metric of the design or of liftgate.yaml. {choices(entry, list(known))}"
            )
        keys = parse_text(entry, LABEL)[0] if isinstance(entry, str) else entry
        has_definitions = bool(keys) and all(isinstance(value, Mapping) for value in keys.values())
        is_named = has_definitions and keys.keys().isdisjoint(Metric.model_fields)
        for name, definition in keys.items() if is_named else [("", keys)]:
            metric = _metric(definition, design, settings)
            if name in known:
                raise LiftgateError(f"{LABEL} {name}: another metric has that name. Give this one its own.")
            metrics[name or metric.definition] = metric
    for name, metric in metrics.items():
        if design.phases and metric.since == "first_exposure":
            raise LiftgateError(f"{LABEL} {name}: {NO_FIRST_EXPOSURE}")
    return metrics


def _metric(definition: Mapping[str, Any], design: OnlineDesign, settings: Settings) -> Metric:
    # A question has no verdict, so it does not matter which way is better.
    metric = validated(Metric, {"better": "higher", **definition}, LABEL, {})
    for key, measure in metric.written.items():
        if measure.after >= (measure.window or design.outcome_window):
            raise LiftgateError(f"{LABEL}, key {key}.after: is not before the window's end. Give a longer `window`.")
        for part, expression in measure.expressions.items():
            if problem := kind_problem(Written((part,), measure.source, expression), settings):
                raise LiftgateError(f"{LABEL}, key {key}.{part}: {problem}")
    return metric
