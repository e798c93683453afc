"""Sparse and degenerate evidence raises nothing, and ships nothing that it does not show."""

import math
import random
from collections import Counter
from dataclasses import asdict
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest

from helpers.scenarios import COST, P95, RESOLUTION, SPEND, ratio
from liftgate.decide.fingerprints import Trace
from liftgate.decide.golden_sets.analysis import OfflineAnalysis
from liftgate.decide.golden_sets.evidence import CaseSums, ContractCount, GoldenSetEvidence, GraderPair
from liftgate.decide.golden_sets.shadow import ShadowAnalysis
from liftgate.decide.live import evidence as live
from liftgate.decide.live.analysis import OnlineAnalysis
from liftgate.decide.live.breakdowns import breakdowns
from liftgate.decide.live.related_designs import RelatedDesigns
from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.design.offline import OfflineDesign
from liftgate.design.online import OnlineDesign
from liftgate.design.plan import GoldenSet, plan_experiment
from liftgate.design.project import Folder, Project
from liftgate.design.settings import Settings
from liftgate.design.shadow import ShadowDesign
from liftgate.stats.pooling import Groups
from liftgate.stats.summaries import moments_of, quantile_of

START, DAYS = date(2026, 3, 2), 4
METRICS = {
    "resolved": RESOLUTION,
    "cost": COST,
    "spend": SPEND,
    "rating": ratio({"sum": "csat"}, {"count": "csat"}),
    "errors": ratio("tool_errors", "tool_calls", "lower"),
    "inverse": ratio("turns", {"sum": "credit"}),
    "p95": P95,
}


def assert_finite(rows):
    assert [
        row for row in rows if any(isinstance(x, float) and not math.isfinite(x) for x in asdict(row).values())
    ] == []


def live_design(dice):
    primary, *guardrails = dice.sample(list(METRICS), dice.randint(1, 3))
    limits = [{"relative": 0.1}, {"absolute": 0.5}, {"relative": 0}, {"absolute": 0}]
    keys = {"primary": primary} if dice.random() < 0.5 or not guardrails else {}
    return OnlineDesign.model_validate(
        keys
        | {"kind": "online", "logged_as": "t", "start": START, "end": START + timedelta(DAYS - 1), "metrics": METRICS}
        | {"arms": dict.fromkeys(["control", "a", "b"][: dice.choice([2, 2, 3])], 1), "outcome_window": "1h"}
        | {"analysis": dice.choice(["fixed", "sequential"]), "srm_alpha": 1e-9, "dimensions": ["platform"]}
        | {"guardrails": {name: dice.choice(limits) for name in guardrails}, "cuped": {"days": 3}}
    )


def sums(dice, part, shape):
    """What each user adds on each day: nothing, one constant, a rare event, or ordinary values."""
    noise = np.random.default_rng(dice.randrange(2**32))
    values = dice.choice([0, 1, 1, noise.random(shape) < 0.03, noise.poisson(2, shape), noise.poisson(2, shape)])
    values = np.broadcast_to(values, shape) * 1.0
    if part == "sum":
        values = values * dice.choice([1, 1e-9, 1e12, -1, noise.choice([-1, 1], shape)])
    return values * (noise.random((shape[0], 1)) < 0.8)


def live_evidence(dice, design):
    joins = dict.fromkeys(LOG_COLUMNS, 0)
    found = live.Evidence(logs_present=frozenset(LOG_COLUMNS), first_joins_us=joins)
    parts = [[part.kind for part in one.sums] for one in design.metrics.values()] + [["unanswered_turns", "sessions"]]
    for arm in range(len(design.arms)):
        users = dice.choice([0, 1, 2, 3, 25, 40, 40, 40])
        first_days = np.sort([dice.choice([dice.randrange(DAYS), DAYS - 1, 1]) for _ in range(users)])
        active = np.arange(DAYS)[:, None] >= first_days
        for day, count in Counter(first_days.tolist()).items():
            found.enrolments.append(live.Enrolment(day, arm, False, None, count))
            found.segment_counts.append(live.SegmentCount(1, 0, "web", day, arm, count))
            found.answered_turns.append(live.AnsweredTurns(day, count, dice.choice([0, 1000])))
            found.log_days.extend(live.LogDay(log, day, count, count, 0) for log in dice.sample(list(LOG_COLUMNS), 4))
            if dice.random() < 0.7:
                found.model_days.append(live.ModelDay(day, arm, dice.choice(["m", None]), count, count, 0, 0, 0, 0))
        for index, kinds in enumerate(parts):
            daily = [
                active * (1.0 if kind in ("users", "sessions") else sums(dice, kind, active.shape)) for kind in kinds
            ]
            history = [sums(dice, kind, (1, users))[0] for kind in kinds]
            latencies, cells = sums(dice, "ms", active.shape), []
            for day in range(DAYS):
                places = [(day, index, arm, segment) for segment in (live.EVERYONE, 1)]
                if not kinds:
                    days, owners = np.nonzero(active[: day + 1])
                    order = np.argsort(own := latencies[days, owners])
                    if summary := quantile_of(own[order], owners[order], 0.95):
                        found.quantiles.update(dict.fromkeys(places, summary))
                elif active[day].any():
                    pairs = np.array([one[: day + 1].sum(0) for one in daily] + history)[:, active[day]]
                    found.moments.update(dict.fromkeys(places, moments_of(pairs, pairs[0])))
                    for first in set(first_days[active[day]].tolist()):
                        own = np.array([one[day] for one in daily])[:, first_days == first]
                        away = own - own.mean(1)[:, None]
                        cells.append((day, day - first, own.shape[1], own.sum(1), away @ away.T))
            if cells:
                days, ages, *groups = map(np.array, zip(*cells, strict=True))
                found.day_moments[index, arm] = live.DayMoments(days, ages, Groups(*groups))
    return found


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(4))
def test_live_tests(seed):
    seen, dice = Counter(), random.Random(seed)
    for _ in range(40):
        design = live_design(dice)
        project = Project(Folder(Path()), Settings(), {"t": design}, {})
        evidence = live_evidence(dice, design)
        analysis = OnlineAnalysis(
            RelatedDesigns(project, []), plan_experiment(project, "t", date.max, START), evidence, []
        )
        assert_finite([*analysis.decisions, *analysis.metric_results, *analysis.health_checks, *breakdowns(analysis)])
        for row in analysis.decisions:
            seen[row.decision] += 1
            for index, name in enumerate(design.metrics) if row.decision == "ship" else ():
                for arm in (0, list(design.arms).index(row.arm)) if name in design.deciding_metrics else ():
                    place = (row.cutoff - START).days, index, arm, live.EVERYONE
                    summary = evidence.quantiles.get(place) or evidence.moments[place]
                    assert summary.users > 1
                    assert summary.value is not None
    assert seen.keys() >= {"collecting", "inconclusive", "reject"}


def case_sums(dice, style, draw):
    trials = dice.choice([1, 1, 3])
    errors = {"dead": trials, "mixed": dice.randint(0, trials)}.get(style, 0)
    scored = 0 if style == "unscored" else trials
    passes = {"perfect": scored, "mixed": dice.randint(0, scored - errors)}.get(style, 0)
    calls, amount = dice.choice([0, trials, trials, trials]), dice.choice([0, 0, 1, dice.random()])
    usage = {
        "model_calls": calls,
        "cost_usd": amount * calls,
        "tokens": amount * calls,
        "tool_calls": dice.choice([0, 2]),
    }
    usage |= {"timed": calls, "latency_ms": amount * calls, "completed": trials - errors, "graded": scored - errors}
    labelled = dice.choice([0, scored - errors])
    return CaseSums(trials, scored, passes, passes, errors, labelled=labelled, newest_us=10**15, draw=draw, **usage)


def golden_set_design(dice, kind):
    keys = {"kind": kind, "logged_as": "t", "arms": ["v1", "v2"]}
    metric = dice.choice(list(OfflineDesign.model_construct(contracts={}).metrics))
    keys |= dice.choice(
        [
            {"primary": metric},
            {"guardrails": {metric: dice.choice([{"relative": 0.1}, {"absolute": 0.5}, {"absolute": 0}])}},
            {"min_pass_rate": 0.5, "arms": dice.choice([["v1"], ["v1", "v2"]])},
            {"contracts": {"safe": {"forbids": ["x"]}}},
        ]
    )
    if kind == "shadow":
        return ShadowDesign.model_validate(keys | {"start": START, "end": START})
    extras = [{}, {"analysis": "sequential"}, {"trusted_grader": "human"}, {"stand_ins": {"v1": "small"}}]
    return OfflineDesign.model_validate(keys | dice.choice(extras))


def golden_set_evidence(dice, design):
    count, arms = dice.choice([0, 1, 2, 12, 25, 25]), []
    for _ in design.logged_arms:
        style = dice.choice(["perfect", "perfect", "wrong", "dead", "unscored", "mixed", "mixed"])
        arms.append({f"c{n}": case_sums(dice, style, n + 1) for n in range(count if dice.random() < 0.9 else 0)})
    cases = [(index, case) for index, own in enumerate(arms) for case in own]
    return GoldenSetEvidence(
        arms,
        frozenset({"trials", *dice.sample(list(LOG_COLUMNS), 5)}),
        contracts=[
            ContractCount(0, at, len(own), 0, 0, None) for at, own in enumerate(arms) if own and design.contracts
        ],
        grader_pairs=[GraderPair("judge", at, case, dice.choice([None, 1.0]), 1.0, 1) for at, case in cases[:3]],
        traces={at: [Trace(case, (), (), True) for case in list(own)[:3]] for at, own in enumerate(arms)},
        draws=arms if design.analysis == "sequential" else [{} for _ in arms],
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["offline", "shadow"])
@pytest.mark.parametrize("seed", range(2))
def test_golden_sets_and_shadows(kind, seed):
    seen, dice = Counter(), random.Random(seed)
    for _ in range(100):
        design = golden_set_design(dice, kind)
        given = GoldenSet("t", design, None, None, {}, ()), (evidence := golden_set_evidence(dice, design)), []
        analysis = ShadowAnalysis(*given, [], date.max) if kind == "shadow" else OfflineAnalysis(*given)
        assert_finite([*analysis.decisions, *analysis.metric_results, *analysis.health_checks])
        assert_finite(analysis.details(date.min))
        for row in analysis.decisions:
            seen[row.decision] += 1
            if row.decision == "ship":
                own = evidence.arms[design.arms.index(row.arm)].values()
                assert any(one.errors < one.trials for one in own)
                assert len(own) > 1 or design.hard_contracts
    assert seen.keys() >= {"ship", "invalid", "inconclusive", "reject"}
