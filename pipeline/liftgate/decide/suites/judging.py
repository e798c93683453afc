"""The tests that one arm of a suite is put to."""

from collections.abc import Iterator

from liftgate.decide.comparisons import noted
from liftgate.decide.estimates import Test
from liftgate.decide.suites.values import SuiteValues
from liftgate.design.metrics import Limit
from liftgate.design.offline import MIN_PASS_RATE
from liftgate.stats.comparison import Comparison, Tails
from liftgate.stats.paired import constant


def suite_tests(suite: SuiteValues, arm: str, *, deciding_only: bool = False, looks: int = 1) -> Iterator[Test]:
    """`looks` share the alpha evenly."""
    design = suite.design
    for name, metric in design.metrics.items() if arm != design.control else ():
        if not deciding_only or design.role(name) != "secondary":
            comparison, alpha = suite.compare(name, design.control, arm), design.alpha_of(name)
            limit = design.guardrails.get(name)
            yield Test(
                arm, name, design.role(name), metric.worse_sign, limit, comparison, alpha, Tails.even(alpha / looks)
            )
    if least := design.min_pass_rate:
        own = suite.of("pass_rate", arm)
        comparison = (
            suite.pair(MIN_PASS_RATE, constant(least, len(own.values.terms)), own.values)
            if own.values
            else Comparison()
        )
        comparison = noted(comparison, own.note) if own.note else comparison
        yield Test(
            arm,
            MIN_PASS_RATE,
            "guardrail",
            -1,
            Limit(absolute=0),
            comparison,
            design.alpha,
            Tails.even(design.alpha / looks),
        )
