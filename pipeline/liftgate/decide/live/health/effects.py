"""Warnings that an effect may not be what it seems: there before the test, or wearing off."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from liftgate.decide import wording
from liftgate.decide.checks import check
from liftgate.decide.live.comparisons import compare, compare_moments
from liftgate.decide.live.evidence import Look
from liftgate.decide.live.over_time import by_age, has_daily_effects, latest_days
from liftgate.decide.live.what_if import Candidate, hold_or_warn
from liftgate.stats.comparison import Estimate, Tails
from liftgate.stats.counts import independence
from liftgate.stats.ratio import Moments, covariate_p_values
from liftgate.tables.results import HARMS, Finding, skipped

FEWEST_USERS = 30
PHASE_LEVEL = 0.01


@check("prior_imbalance")
def prior_imbalance(look: Look) -> Finding:
    tests = sorted(_prior_tests(look))
    if not tests:
        return skipped("nothing from before the test is known; `cuped` and `dimensions` would tell.")
    p = min(tests[0][0] * len(tests), 1.0)
    if p >= look.design.srm_alpha:
        return Finding("pass", p, "The arms were alike before the test.")
    found = f"The arms differed before the test, in {tests[0][1]} ({wording.p_value(p)})."
    return Finding("warn", p, f"{found} Check that assignment is random and that the salt is new.")


def _prior_tests(look: Look) -> Iterator[tuple[float, str]]:
    design = look.design
    for arm_index in range(1, len(design.arms)):
        found: dict[str, float] = {}
        for metric_index, name in enumerate(design.metrics):
            control, treatment = (look.of(name).moments(metric_index, arm) for arm in (0, arm_index))
            if name in design.deciding_metrics and control and treatment:
                subjects = dict(enumerate([f"their earlier {name}", *design.cuped.columns], 1))
                p_values = covariate_p_values(control, treatment)
                found |= {subjects[pair]: p for pair, p in p_values.items() if pair in subjects}
        yield from ((p, subject) for subject, p in found.items())
    tables: dict[int, Counter[tuple[str, str]]] = defaultdict(Counter)
    for row in look.fullest_phase.evidence.segment_counts:
        if row.day <= look.day:
            tables[row.dimension_index][str(row.arm_index), row.label] += row.users
    for index, cells in tables.items():
        if test := independence(cells):
            yield test.p_value, f"their mix of {design.dimensions[index]}"


@check("novelty")
def novelty(look: Look, candidates: Sequence[Candidate]) -> Finding:
    design, name = look.design, look.design.primary
    for candidate in candidates:
        if under_load := next(_lost_at_the_largest_share(look, candidate), None):
            return under_load
    if not name or not has_daily_effects(design, name) or any(one.counts_users for one in design.metrics[name].sums):
        return skipped("the primary metric is no rate per session, turn or call.")
    if reversed_ := next(_reversals(look, name), None):
        return reversed_
    tests = [
        (arm, test) for index, arm in enumerate(design.treatments, 1) if (test := _first_and_later(look, name, index))
    ]
    if not tests:
        return skipped("too few users have come back on a later day.")
    arm, (p, first, later) = min(tests, key=lambda test: test[1])
    if (p := min(p * len(tests), 1.0)) >= design.srm_alpha:
        return Finding("pass", p, "The effect is alike on users' first day and on their later ones.")
    effects = [wording.change(design.metrics[name].display_unit, effect) for effect in (first, later)]
    detail = f"The effect of {arm} on {name} is {effects[0]} on users' first day and {effects[1]} on later days"
    causes = "That may be novelty, or a difference in who comes back. The overall effect may not last."
    return Finding("warn", p, f"{detail} ({wording.p_value(p)}). {causes}")


def _lost_at_the_largest_share(look: Look, candidate: Candidate) -> Iterator[Finding]:
    """A rollout is most like a ramp's largest phase, where a fault may show that needs load."""
    design, arm = look.design, candidate.arm_index
    for test in candidate.tests if design.phases and candidate.would_ship else ():
        phases = zip(look.of(test.metric).phases, design.periods, strict=False)
        counting = [(phase, period) for phase, period in phases if phase.users(arm)]
        phase, period = max(reversed(counting), key=lambda pair: pair[1].shares[arm])
        alone = replace(test, comparison=compare(phase, test.metric, arm), tails=Tails.even(test.alpha))
        if not (excess := alone.excess) or not (pooled := test.excess) or excess.value <= 0:
            continue
        # The pooled estimate has the phase in it, so their variances subtract.
        se = math.sqrt(max(excess.se_below**2 - pooled.se_below**2, excess.se_below**2 / 4))
        gap = Estimate(excess.value - pooled.value, se, se, excess.df)
        if alone.verdict in HARMS or gap.p_value < PHASE_LEVEL:
            size = wording.change(design.metrics[test.metric].display_unit, alone.comparison.diff or 0)
            harm = "beyond its limit" if test.limit else "a loss"
            found = (
                f"From {look.calendar.date_of(period.days.start)}, at a share of {period.shares[arm] * 100:.4g}%, "
                f"{candidate.arm} changes {test.metric} by {size}. That is {harm}, which the other phases hide."
            )
            fix = "Look for a fault that needs load. If it has passed, say so under `accept: {novelty: REASON}`."
            yield Finding(hold_or_warn(look), gap.p_value, f"{found} {fix}")


def _reversals(look: Look, name: str) -> Iterator[Finding]:
    """An arm that gains over all days, yet clearly loses in the last quarter of them."""
    design, metric = look.design, look.design.metrics[name]
    count = math.ceil((look.of(name).cutoff + 1) / 4)
    for index, arm in enumerate(design.treatments, 1):
        if metric.worse_sign * (compare(look, name, index).diff or 0) >= 0:
            continue
        loss = compare_moments(metric, *latest_days(look, name, index, count)).excess(metric.worse_sign)
        if loss and loss.value > 0 and loss.p_value * len(design.treatments) < design.srm_alpha:
            size = wording.change(metric.display_unit, metric.worse_sign * loss.value)
            when = f"in the last {count} days" if count > 1 else "on the last day"
            found = f"The effect of {arm} on {name} has reversed: it is {size} {when}"
            yield Finding("warn", loss.p_value, f"{found} ({wording.p_value(loss.p_value)}). Find out what changed.")


def _first_and_later(look: Look, name: str, arm_index: int) -> tuple[float, float, float] | None:
    """The p of their difference, and the two effects."""
    look = look.of(name)
    metric, metric_index = look.design.metrics[name], look.design.metric_index(name)
    ages = by_age(look, name, arm_index)
    first = compare_moments(metric, *ages.get(0, (None, None)))
    if first.raw_diff is None or not first.raw_se or compare(look, name, arm_index).diff is None:
        return None
    values, variance = [], first.raw_se**2
    for side, arm in enumerate((0, arm_index)):
        whole, day_one = look.moments(metric_index, arm), ages[0][side]
        later = [moments for age, arms in ages.items() if age and (moments := arms[side])]
        size = sum(moments.denominator for moments in later)
        if not whole or not day_one or not size or max(moments.users for moments in later) < FEWEST_USERS:
            return None
        values.append(sum(moments.numerator for moments in later) / size)
        # A user's days resemble each other, so their total varies more than its days do, and less than the remainder.
        bounds = sum(map(_total_variance, later)), _total_variance(whole) - _total_variance(day_one)
        variance += max(bounds) / size**2
    se = math.sqrt(variance)
    later_diff = values[1] - values[0]
    return Estimate(first.raw_diff - later_diff, se, se, FEWEST_USERS).p_value, first.raw_diff, later_diff


def _total_variance(moments: Moments) -> float:
    if not moments.mean[1]:
        return 0.0
    gradient = np.array([1, -moments.mean[0] / moments.mean[1]])
    return moments.users * float(gradient @ moments.covariance[:2, :2] @ gradient)
