"""How a live test's judge compares with the trusted grader, and how many more labels would settle its metric."""

from collections.abc import Iterator, Sequence
from datetime import date

from scipy import special

from liftgate.decide.estimates import Test
from liftgate.decide.live.comparisons import label_scale
from liftgate.decide.live.evidence import Judged, Look
from liftgate.stats.comparison import Tails
from liftgate.stats.ppi import JUDGED, more_labels
from liftgate.tables.details import JudgeResult


def judge_results(name: str, look: Look, tests: Sequence[Test]) -> Iterator[JudgeResult]:
    design = look.design
    for metric_name, metric in design.metrics.items():
        if not (metric.grader and design.trusted_grader and design.corrector_of(metric)):
            continue
        needed = {test.arm: labels_to_settle(look, test) for test in tests if test.metric == metric_name}
        for arm_index, arm in enumerate(design.arms):
            if (judged := look.judged(metric_name, arm_index)) and judged.sums.mean[JUDGED]:
                key = name, look.as_of, arm, metric_name, metric.grader, design.trusted_grader
                yield _result(key, judged, needed.get(arm))


def _result(key: tuple[str, date, str, str, str, str], judged: Judged, labels_needed: int | None) -> JudgeResult:
    sums = judged.sums
    bias = sums.judge_bias(label_scale([judged]))
    low, high = bias.bounds(Tails.even(0.05)) if bias else (None, None)
    return JudgeResult(
        *key,
        judged_turns=round(sums.units * sums.mean[JUDGED]),
        labelled_turns=sums.labels,
        judge_value=sums.judge_value,
        agreement=judged.agreed / sums.labels if sums.labels else None,
        bias=bias.value if bias else None,
        bias_low=low,
        bias_high=high,
        labels_needed=labels_needed,
    )


def labels_to_settle(look: Look, test: Test) -> int | None:
    """In the control and this arm together, if the estimate stays as it is. None when labels alone cannot."""
    control, treatment = (look.judged(test.metric, arm) for arm in (0, look.design.arm_names.index(test.arm)))
    if not (control and treatment and (excess := test.excess) and excess.value and test.comparison.se):
        return None
    if test.verdict != "inconclusive":
        return 0
    # The interval is a little wider than its standard error alone would make it.
    widening = max(excess.se_below, excess.se_above) / test.comparison.se
    se = abs(excess.value) / -special.ndtri(test.alpha / 2) / widening
    return more_labels(control.sums, treatment.sums, se) or None
