"""A live test's effects in the segments of its `dimensions`. They decide nothing."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from liftgate.decide.estimates import NO_INTERVAL, Test, metric_results
from liftgate.decide.live.comparisons import compare
from liftgate.decide.live.evidence import Look
from liftgate.stats.comparison import Comparison, Tails
from liftgate.stats.discoveries import heterogeneity, q_values
from liftgate.tables.details import Effect, SegmentResult


def effect_fields(
    name: str, look: Look, test: Test, units: list[int], comparison: Comparison, tails: Tails
) -> dict[str, Any]:
    difference = comparison.difference()
    figures = comparison.control, comparison.treatment, comparison.diff, comparison.se
    interval = difference.bounds(tails) if difference else NO_INTERVAL
    return vars(Effect(name, look.as_of, test.arm, test.metric, units[0], units[1], *figures, *interval))


def segment_results(name: str, look: Look, overall: list[Test]) -> Iterator[SegmentResult]:
    design = look.design
    labels = {
        row.segment_id: (design.dimensions[row.dimension_index], row.label) for row in look.evidence.segment_counts
    }
    places, tests = [], []
    effects: dict[tuple[str, str, str], list[tuple[float, float]]] = defaultdict(list)
    for test in (test for test in overall if test.comparison.diff is not None):
        arm_index = design.treatments.index(test.arm) + 1
        for segment_id, (dimension, label) in sorted(labels.items()):
            part = replace(look.of(test.metric), segment_id=segment_id)
            if any(units := [part.users(0), part.users(arm_index)]):
                comparison = compare(part, test.metric, arm_index)
                places.append((dimension, label, units))
                tests.append(replace(test, role="secondary", limit=None, comparison=comparison))
                if gap := comparison.difference():
                    effects[test.arm, test.metric, dimension].append((gap.value, max(gap.se_below, gap.se_above)))
    differing = dict(zip(effects, q_values([heterogeneity(pairs) for pairs in effects.values()]), strict=True))
    rows = metric_results(name, look.as_of, tests)
    for (dimension, label, units), test, row in zip(places, tests, rows, strict=True):
        yield SegmentResult(
            **effect_fields(name, look, test, units, test.comparison, test.tails),
            dimension=dimension,
            segment=label,
            p_value=row.p_value,
            q_value=row.q_value,
            heterogeneity_q=differing.get((test.arm, test.metric, dimension)),
            verdict=row.verdict,
            exploratory=row.exploratory,
            note=row.note,
        )
