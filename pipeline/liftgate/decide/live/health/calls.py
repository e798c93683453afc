"""Checks on the model calls behind the sessions that count."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from liftgate.decide.checks import check, gravest
from liftgate.decide.live.evidence import AnsweredTurns, Look, ModelDay, ModelShare
from liftgate.decide.wording import listed, p_value, percent
from liftgate.design.measures import UNANSWERED_TURN, Measure
from liftgate.stats.comparison import Estimate
from liftgate.stats.ratio import Array, Moments, compare_ratios
from liftgate.tables.results import Finding, skipped

MIX_DIFFERENCE = 0.05
CUT_SHORT_EXCESS = 0.01
STRICTER_TO_FAIL = 10
ZONE_STEP_US, QUICK_TURN_US, FEWEST_TURNS = 30 * 60 * 10**6, 60 * 10**6, 20


@check("unanswered_turns")
def unanswered_turns(look: Look) -> Finding:
    if "model_calls" not in look.evidence.logs_present:
        return skipped("there is no model_calls log to tell answered turns by.")
    return gravest([_without_a_success(look), *filter(None, map(_cut_short, look.phases))])


def _cut_short(look: Look) -> Finding | None:
    """A turn of several steps has a successful call even if its last one timed out, so no metric counts it."""
    design = look.design
    shares = [_cut_short_share(look.answered_turns(index)) for index in range(len(design.arms))]
    for index, arm in enumerate(design.treatments, 1):
        usual, share, users = shares[0], shares[index], (look.enrolled[0], look.enrolled[index])
        if usual is None or share is None or not all(users) or share - usual <= CUT_SHORT_EXCESS:
            continue
        # As if all of a user's turns failed together.
        pooled = (usual * users[0] + share * users[1]) / sum(users)
        se = math.sqrt(pooled * (1 - pooled) * (1 / users[0] + 1 / users[1]))
        if Estimate(share - usual, se, se, math.inf).p_value < design.srm_alpha:
            found = f"In {arm}, {percent(share)} of turns end with a failed model call, against {percent(usual)}."
            fix = "Users who gave up can look resolved. Fix those calls, or log `replied_at` if the users had a reply."
            return Finding("hold", share - usual, f"{found} {fix}")
    return None


def _cut_short_share(rows: list[AnsweredTurns]) -> float | None:
    turns = sum(row.turns for row in rows)
    return sum(row.cut_short_turns for row in rows) / turns if turns >= FEWEST_TURNS else None


def _without_a_success(look: Look) -> Finding:
    design = look.design
    excesses = []
    for index, arm in enumerate(design.treatments, 1):
        pair = compare_ratios(look.turn_moments(0), look.turn_moments(index), counts_events=True)
        if (estimate := pair.difference()) is not None:
            excesses.append((arm, estimate, pair))
    largest = max((estimate.value for _, estimate, _ in excesses), default=None)
    found = listed(
        f"{arm} leaves {percent(pair.treatment or 0)} of turns unanswered against {percent(pair.control or 0)} "
        f"({p_value(estimate.p_value)})"
        for arm, estimate, pair in excesses
        if estimate.value > 0 and estimate.p_value < design.srm_alpha
    )
    if look.model_days(0) and excesses and all(pair.control == pair.treatment == 1 for *_, pair in excesses):
        fix = (
            "If the calls say success in another word than ok, list it as logs.model_calls.ok_values in liftgate.yaml."
        )
        return Finding("warn", largest, f"No turn has a successful model call. {fix}")
    if not found:
        return Finding("pass", largest, "No treatment leaves significantly more turns unanswered.")
    guarded = (design.metrics[name].numerator for name in design.guardrails)
    # A `sum` adds up values, and an unanswered turn has none.
    if any(part and _counts_unanswered(part) for part in guarded):
        return Finding("pass", largest, f"A guardrail judges this: {found}.")
    fix = "Users who gave up can look resolved. Fix the timeouts, or add a guardrail on unanswered_turn."
    return Finding("hold", largest, f"The arm {found}. {fix}")


def _counts_unanswered(part: Measure) -> bool:
    is_of_them = UNANSWERED_TURN in part.names or (part.value == "unanswered_turns" and not part.where)
    return part.is_count and is_of_them


@check("clock_offset")
def clock_offset(look: Look) -> Finding:
    """Hours that are added to every latency make any relative limit on it easy to keep."""
    return gravest(map(_timing, look.phases))


def _timing(look: Look) -> Finding:
    days = [row for row in look.evidence.answered_turns if row.day <= look.cutoff]
    is_read = any("latency_ms" in metric.call_columns for metric in look.design.metrics.values())
    if not is_read or sum(row.turns for row in days) < FEWEST_TURNS:
        return skipped("too few turns have a latency that a metric reads.")
    decides = any("latency_ms" in metric.call_columns for metric in look.design.deciding_metrics.values())
    if uneven := _uneven_replies(look):
        return Finding("hold" if decides else "warn", 0.0, uneven)
    steps, rest_us = divmod(min(row.fastest_us for row in days), ZONE_STEP_US)
    if not steps or rest_us >= QUICK_TURN_US:
        return Finding("pass", 0.0, "The exposures and the model calls seem to be in one time zone.")
    found = f"Even the fastest turn took {steps / 2:g} h, so the exposures and the model calls seem to differ in zone."
    fix = "A time without a zone is read as UTC, unless logs.LOG.timezone in liftgate.yaml names another."
    return Finding("hold" if decides else "warn", steps / 2, f"{found} {fix}")


def _uneven_replies(look: Look) -> str | None:
    """A latency without `replied_at` ends sooner, at the last model call, which flatters the arm that lacks it."""
    shares = {}
    for index, arm in enumerate(look.design.arms):
        own = look.answered_turns(index)
        if (turns := sum(row.turns for row in own)) >= FEWEST_TURNS:
            shares[arm] = sum(row.replied_turns for row in own) / turns, turns
    if look.design.control not in shares:
        return None
    usual, control_turns = shares[look.design.control]
    for arm, (share, turns) in shares.items():
        # A share varies by at most 0.5 over the root of its count, so three times that is no chance.
        if abs(share - usual) > max(MIX_DIFFERENCE, 1.5 * math.sqrt(1 / turns + 1 / control_turns)):
            return (
                f"In {arm}, {percent(share)} of the answered turns have `replied_at`, against {percent(usual)} in "
                "the control, so their latencies end at different points. Log it in every arm. To time all turns by "
                "their last model call, set `computed: {replied_at: 'null'}` under logs.exposures in liftgate.yaml."
            )
    return None


@check("model_drift")
def model_drift(look: Look) -> Finding:
    design = look.design
    arms = range(len(design.arms))
    mixes = [_mix(look.model_days(arm), look.day_weights(arm) if design.phases else None) for arm in arms]
    distances = {index: _distance(mixes[0], mix) for index, mix in enumerate(mixes) if index and mix and mixes[0]}
    largest = max(distances.values(), default=None)
    apart = [index for index, distance in distances.items() if design.same_model and distance > MIX_DIFFERENCE]
    p, index = min(((_mix_p_value(look, index), index) for index in apart), default=(1.0, 0))
    if p < design.srm_alpha:
        found = (
            f"The arms ran on different models: {design.control} on {_describe(mixes[0])}, "
            f"{design.arm_names[index]} on {_describe(mixes[index])} ({p_value(p)})."
        )
        fix = "one version and test again, or set `same_model: false` if the model is the change."
        # Looking daily gives chance many tries, so it takes stronger evidence to fail.
        if p < design.srm_alpha / STRICTER_TO_FAIL:
            return Finding("fail", distances[index], f"{found} Pin {fix}")
        doubt = "This may be chance, so check how your service chooses a model. If the arm affects that,"
        return Finding("hold", distances[index], f"{found} {doubt} pin {fix}")
    if change := _change_over_time(look):
        return Finding("warn", largest, change)
    if not any(mixes):
        return skipped("no call that counts names its model_version.")
    if not design.same_model:
        return Finding("pass", largest, "The design lets the arms use different models. Neither arm changed its mix.")
    return Finding("pass", largest, "The arms ran on the same mix of model versions throughout.")


def _mix(rows: list[ModelDay], day_weights: Array | None = None) -> dict[str, float]:
    """Each version's share of the calls that name one. Calls that timed out often name none."""
    calls: dict[str, float] = defaultdict(float)
    for row in rows:
        if row.model_version is not None:
            calls[row.model_version] += row.calls * (1 if day_weights is None else float(day_weights[row.day]))
    return {version: count / sum(calls.values()) for version, count in sorted(calls.items())}


def _distance(one: dict[str, float], other: dict[str, float]) -> float:
    """The share of calls that would have to change version to make the mixes equal."""
    return sum(abs(one.get(version, 0) - other.get(version, 0)) for version in sorted(one | other)) / 2


def _describe(mix: dict[str, float]) -> str:
    return listed(f"{percent(share)} {version}" for version, share in sorted(mix.items(), key=lambda item: -item[1]))


def _mix_p_value(look: Look, arm_index: int) -> float:
    """The smallest p of any version's share, clustered by user and corrected for the versions and arms tested."""
    rows = [row for row in look.evidence.model_shares if row.day == look.cutoff]
    arms = [[row for row in rows if row.arm_index == index] for index in (0, arm_index)]
    versions = {row.model_version for arm in arms for row in arm}
    comparisons = [
        compare_ratios(_share_moments(arms[0], version), _share_moments(arms[1], version), counts_events=True)
        for version in versions
    ]
    smallest = min((estimate.p_value for one in comparisons if (estimate := one.difference())), default=1.0)
    # The two shares of two versions are one test.
    return min(smallest * (len(versions) if len(versions) > 2 else 1) * len(look.design.treatments), 1.0)


def _share_moments(rows: list[ModelShare], version: str) -> Moments:
    users = round(sum(row.users for row in rows))
    unused = replace(rows[0], calls=0, calls_squared=0, calls_by_all=0)
    own = next((row for row in rows if row.model_version == version), unused)
    totals = np.array([own.calls, sum(row.calls for row in rows)])
    all_squared = sum(row.calls_by_all for row in rows)
    products = np.array([[own.calls_squared, own.calls_by_all], [own.calls_by_all, all_squared]])
    covariance = (products - np.outer(totals, totals) / users) / max(users - 1, 1)
    np.fill_diagonal(covariance, covariance.diagonal().clip(0))
    return Moments(users, totals[0], totals[1], totals / users, covariance)


def _change_over_time(look: Look) -> str | None:
    """Compares each arm's mix before and from each day, with sessions as the units and at their widest variance."""
    changes = []
    for arm_index in range(len(look.design.arms)):
        rows = [row for row in look.model_days(arm_index) if row.model_version is not None]
        if len({row.model_version for row in rows}) < 2:
            continue
        days = sorted({row.day for row in rows})[1:]
        for day in days:
            halves = [row for row in rows if row.day < day], [row for row in rows if row.day >= day]
            before, after = (_mix(half) for half in halves)
            se = math.sqrt(sum(0.25 / sum(row.sessions for row in half) for half in halves))
            shift = Estimate(_distance(before, after), se, se, math.inf)
            if shift.value > MIX_DIFFERENCE and shift.p_value * len(days) < look.design.srm_alpha:
                changes.append((shift.value / se, day, _describe(before), _describe(after)))
    if not changes:
        return None
    _, day, was, became = max(changes)
    return (
        f"The mix of models changed around {look.design.calendar.date_of(day)}, from {was} to {became}. "
        "The result averages both periods. Check that it is still true on the model that you will ship on."
    )
