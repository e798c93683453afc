"""The calls whose prices an experiment's costs rest on."""

from collections import defaultdict
from collections.abc import Iterator

from liftgate.decide.golden_sets.evidence import GoldenSetEvidence, PricedModel
from liftgate.decide.live.evidence import Evidence
from liftgate.design.calendar import day_of
from liftgate.design.plan import Experiment, GoldenSet
from liftgate.design.shadow import ShadowDesign
from liftgate.tables.details import UsedPrice


def of_live_test(experiment: Experiment, evidence: Evidence) -> Iterator[UsedPrice]:
    """Over the whole test and its history, so that a price for its days to come counts too."""
    design, analysis = experiment.design, experiment.analysis
    limits_cost = any(one.max_cost_usd is not None for one in design.contracts.values())
    if not limits_cost and not any(metric.reads_cost for metric in design.metrics.values()):
        return
    first_us = design.calendar.starts_us((analysis.history or analysis.scope).first_day)
    days = day_of(first_us), day_of(design.calendar.ends_us(design.calendar.final_day) - 1)
    longest: dict[str | None, int] = defaultdict(int)
    for row in (row for own in evidence.by_window.values() or [evidence] for row in own.model_days):
        if row.most_priced_input_tokens is not None:
            longest[row.model_version] = max(longest[row.model_version], row.most_priced_input_tokens)
    for model in sorted(longest, key=str):
        yield UsedPrice(experiment.name, model, *days, longest[model])


def of_golden_set(golden_set: GoldenSet, evidence: GoldenSetEvidence) -> Iterator[UsedPrice]:
    by_model: dict[str | None, list[PricedModel]] = defaultdict(list)
    for row in evidence.priced_models:
        by_model[row.model_version].append(row)
    for model in sorted(by_model, key=str):
        rows = by_model[model]
        first_day, last_day = day_of(min(row.first_us for row in rows)), day_of(max(row.last_us for row in rows))
        if isinstance(golden_set.design, ShadowDesign):
            last_day = max(last_day, golden_set.design.end)
        yield UsedPrice(golden_set.name, model, first_day, last_day, max(row.most_input_tokens for row in rows))
