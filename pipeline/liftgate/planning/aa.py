"""Splitting real users at random many times, to see whether each metric's p-values can be believed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from liftgate.decide.live.comparisons import compare, compare_moments
from liftgate.decide.live.evidence import Look
from liftgate.design.metrics import MetricWindow
from liftgate.design.online import OnlineDesign
from liftgate.stats.comparison import Comparison
from liftgate.stats.power import wilson
from liftgate.stats.quantile import compare_quantiles
from liftgate.stats.summaries import moments_of, quantile_of
from liftgate.warehouse.samples import UserSample

# Strict, so that a project of sound metrics is seldom alarmed.
ALARM = 0.002
# One fixed set of users puts even a sound metric a little off alpha, a quantile most of all.
TOLERANCE = 1.25


@dataclass(frozen=True)
class Calibration:
    metric: str
    splits: int
    """Those that gave a p-value."""
    verdict: str
    false_positive_rate: float | None = None
    rate_low: float | None = None
    rate_high: float | None = None
    uniformity_p: float | None = None
    note: str | None = None


def calibrations(
    design: OnlineDesign,
    backtest: Look,
    samples: Mapping[MetricWindow, UserSample],
    splits: int,
    seed: int,
    on_split: Callable[[int], None],
) -> list[Calibration]:
    """Compares the control with the smallest treatment, as on the final day of a fixed test."""
    random = np.random.default_rng(seed)
    control, treatment = design.shares[design.control], min(design.shares[arm] for arm in design.treatments)
    whole = {name: compare(backtest, name, 0) for name in design.metrics}
    p_values: dict[str, list[float]] = {name: [] for name in design.metrics}
    notes = {name: comparison.note for name, comparison in whole.items()}
    for split in range(splits):
        on_split(split)
        draws = {window: random.random(sample.users) for window, sample in samples.items()}
        for name in (name for name in design.metrics if whole[name].diff is not None):
            window = design.windows[name]
            arms = draws[window] < control, draws[window] > 1 - treatment
            comparison = _compare(design, name, samples[window], arms)
            if estimate := comparison.difference():
                p_values[name].append(estimate.p_value)
            else:
                notes[name] = comparison.note
    return [_judge(name, found, design, notes[name]) for name, found in p_values.items()]


def _compare(design: OnlineDesign, name: str, sample: UserSample, arms: tuple[NDArray[np.bool_], ...]) -> Comparison:
    metric, index = design.metrics[name], design.metric_index(name)
    if metric.quantile:
        values, owners = sample.values[index]
        rows = (np.flatnonzero(arm[owners]) for arm in arms)
        summaries = (quantile_of(values[at], owners[at], metric.quantile) for at in rows)
        return compare_quantiles(*summaries, is_rounded=metric.is_rounded)
    pairs, numerators = sample.pairs[index]
    users = map(np.flatnonzero, arms)
    return compare_moments(metric, *(moments_of(pairs.take(at, axis=1), numerators[at]) for at in users))


def _judge(name: str, p_values: list[float], design: OnlineDesign, note: str | None) -> Calibration:
    alpha, splits = design.alpha, len(p_values)
    if len(set(p_values)) < 2:
        return Calibration(name, 0, "untested", note="It does not vary between these users." if splits else note)
    fix = "Get more users." if design.metrics[name].quantile else "Give it a `cap`, or get more users."
    positives = sum(p < alpha for p in p_values)
    uniformity = float(stats.kstest(p_values, "uniform").pvalue)
    (low, high), verdict, note = wilson(positives / splits, splits), "sound", None
    if stats.binom.sf(positives - 1, splits, TOLERANCE * alpha) < ALARM:
        verdict, note = "too many false positives", f"Do not decide by it as it is. {fix}"
    elif high > 2 * alpha:
        verdict, note = "too few splits", "The rate could be twice alpha. Raise --splits."
    elif uniformity < ALARM:
        verdict, note = "not uniform", f"The rate is safe, but rare events, ties or outliers make p uneven. {fix}"
    return Calibration(name, splits, verdict, positives / splits, low, high, uniformity, note)
