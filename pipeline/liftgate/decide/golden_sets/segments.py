"""A golden set's results by the `dimensions` of its cases. They decide nothing."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import product

from liftgate.decide.estimates import Test, metric_results
from liftgate.decide.golden_sets.values import GoldenSetValues
from liftgate.design.cases import labels_of
from liftgate.design.fields import fold
from liftgate.design.graders import split_metric
from liftgate.stats.comparison import Tails
from liftgate.stats.discoveries import heterogeneity, q_values
from liftgate.tables.details import Effect, SegmentResult
from liftgate.tables.drivers import OTHER
from liftgate.tables.golden_sets import Dated

# The commonest values are always segments. So are further ones with enough cases to show a loss.
COMMONEST, FEWEST_CASES, MOST_SEGMENTS = 20, 10, 100


def segment_results(key: Dated, golden_set: GoldenSetValues) -> Iterator[SegmentResult]:
    design, places, tests = golden_set.design, [], []
    names = [
        name for name in design.metrics if design.role(name) != "secondary" or split_metric(name)[1] == "pass_rate"
    ]
    effects: dict[tuple[str, str, str], list[tuple[float, float]]] = defaultdict(list)
    for dimension in design.dimensions:
        for label, ids in _segments(golden_set, golden_set.evidence.fields.get(dimension, {})).items():
            part = golden_set.among(ids)
            for arm, name in product(design.arms[1:], names):
                if (comparison := part.compare(name, design.control, arm)).diff is None:
                    continue
                places.append((dimension, label, part.unit_count(part.ids(name, design.control, arm))))
                sign, tails = design.metrics[name].worse_sign, Tails.even(design.alpha)
                tests.append(Test(arm, name, "secondary", sign, None, comparison, design.alpha, tails))
                if comparison.se:
                    effects[arm, name, dimension].append((comparison.diff, comparison.se))
    differing = dict(zip(effects, q_values([heterogeneity(own) for own in effects.values()]), strict=True))
    for (dimension, label, units), row in zip(places, metric_results(key.experiment, key.as_of, tests), strict=True):
        figures = row.control_value, row.treatment_value, row.diff, row.se, row.ci_low, row.ci_high
        yield SegmentResult(
            **vars(Effect(key.experiment, key.as_of, row.arm, row.metric, units, units, *figures)),
            **{name: getattr(row, name) for name in ("p_value", "q_value", "verdict", "exploratory", "note")},
            dimension=dimension,
            segment=label,
            heterogeneity_q=differing.get((row.arm, row.metric, dimension)),
        )


def _segments(golden_set: GoldenSetValues, values: Mapping[str, str]) -> dict[str, set[str]]:
    """Labels that differ only in case are one."""
    members: dict[str, set[str]] = defaultdict(set)
    spellings: dict[str, str] = {}
    for id_ in sorted({id_ for cases in golden_set.evidence.arms for id_ in cases}):
        for label in labels_of(values.get(id_)):
            members[spellings.setdefault(fold(label), label)].add(id_)
    labels = sorted(members, key=lambda label: (-len(members[label]), label))
    shown = min(max(sum(len(ids) >= FEWEST_CASES for ids in members.values()), COMMONEST), MOST_SEGMENTS)
    rest = {id_ for label in labels[shown:] for id_ in members[label]}
    return {label: members[label] for label in labels[:shown]} | ({OTHER: rest} if rest else {})
