"""Error rates of online decisions, from the product's own checks, intervals and rule: calibration.py [TESTS [PART]].

Prints a Markdown table for each part. The tests import it, to run a few hundred.
"""

import math
import sys
from collections import Counter
from dataclasses import replace
from datetime import date
from functools import cache
from multiprocessing import Pool
from pathlib import Path
from typing import NamedTuple

import numpy as np

import ramps
import simulated_evidence as simulation
from liftgate.decide.live.analysis import OnlineAnalysis
from liftgate.decide.live.evidence import Look
from liftgate.decide.live.related_designs import RelatedDesigns
from liftgate.design.metrics import Limit
from liftgate.design.online import OnlineDesign
from liftgate.design.plan import plan_experiment
from liftgate.design.project import Folder, Project
from liftgate.design.settings import Settings
from liftgate.planning.sizing import Sizer, size_from_rate
from simulated_evidence import TIDY, Mess, Treatment, simulate

GAIN, USERS, BATCH = 0.04, 3000, 50
METRICS = {
    "resolution": {"numerator": {"sessions_without": "handoff"}, "denominator": "sessions", "better": "higher"},
    "cost": {"numerator": "cost_usd", "denominator": "sessions", "better": "lower"},
    "p95": {"quantile": 0.95, "of": "turn_latency_ms", "better": "lower"},
    "spend": {"numerator": {"sum": "purchase"}, "denominator": "users", "better": "higher"},
}


class Case(NamedTuple):
    primary: str
    guardrails: tuple[str, ...]
    history_days: int
    users: int | str
    """Their number, or how to size the test."""
    treatment: Treatment
    mess: Mess = TIDY
    treated_share: float = 0.5


NO_EFFECT, AT_LIMIT = Treatment(), Treatment(0.12, 1.1)
CLEAN = {
    "No effect": Case("resolution", (), 14, USERS, NO_EFFECT),
    "No effect on skewed spend per user": Case("spend", (), 14, USERS, NO_EFFECT),
    "A large gain, with cost exactly at its limit": Case("resolution", ("cost",), 14, USERS, AT_LIMIT),
    "Cost up 40% against a limit of 10%": Case("resolution", ("cost",), 14, USERS, Treatment(GAIN, 1.4)),
    "A gain, sized from a rate and its design effect": Case("resolution", (), 0, "rate", Treatment(GAIN)),
    "A gain, sized from history, with CUPED": Case("resolution", (), 14, "history", Treatment(GAIN)),
    "The same with two guardrails": Case("resolution", ("cost", "p95"), 14, "history", Treatment(GAIN)),
}
EVEN = ("after_window", 0.1, 0.1), ("before_exposure", 0.03, 0.03), ("other_user", 0.03, 0.03)
MESSY = Mess((*EVEN, ("conflicting_copy", 0.01, 0.01)), second_model=0.3)
CHAT = Mess(is_chat=True)


def _flattering(share: float, *others: tuple[str, float, float]) -> Case:
    return Case("resolution", (), 14, USERS, NO_EFFECT, Mess((*others, ("unknown_session", 0, share))))


UNTIDY = {
    "No effect, messy": Case("resolution", (), 14, USERS, NO_EFFECT, MESSY),
    "No effect, messy, 95:5": Case("resolution", (), 14, 2 * USERS, NO_EFFECT, MESSY, 0.05),
    "Cost at its limit, messy": Case("resolution", ("cost",), 14, USERS, AT_LIMIT, MESSY),
    "Cost at its limit, messy, 95:5": Case("resolution", ("cost",), 14, 2 * USERS, AT_LIMIT, MESSY, 0.05),
    "10% more sessions, 3,000 users": Case("resolution", (), 14, USERS, Treatment(more_sessions=0.1)),
    "10% more sessions, 10,000 users": Case("resolution", (), 14, 10_000, Treatment(more_sessions=0.1)),
    "The treatment loses 2% of its handoffs": _flattering(0.02),
    "The treatment loses 10% of its handoffs": _flattering(0.1),
    "Both arms lose 16%, and the treatment 5% more": _flattering(0.05, *EVEN),
    "A gain, messy": Case("resolution", (), 14, USERS, Treatment(GAIN), MESSY),
    "A gain, messy, with two guardrails": Case("resolution", ("cost", "p95"), 14, USERS, Treatment(GAIN), MESSY),
    **{
        f"A chat with {rise:.0%} more sessions": Case("resolution", (), 0, USERS, Treatment(more_sessions=rise), CHAT)
        for rise in (0.02, 0.06, 0.1, 0.2)
    },
    "A gain in a chat": Case("resolution", (), 0, USERS, Treatment(1.5 * GAIN), CHAT),
}
CASES = CLEAN | UNTIDY
ANALYSES = ("fixed", "sequential")
ON_ROWS = {"lost_rows", "denominator_shift", "log_form", "dominant_unit", "log_gaps"}


@cache
def project_of(case: str, analysis: str) -> Project:
    primary, guardrails, history_days, *_ = CASES[case]
    design = {
        "kind": "online",
        "logged_as": "test",
        "arms": {"control": 1 - CASES[case].treated_share, "treatment": CASES[case].treated_share},
        "start": "2026-03-02",
        "end": "2026-03-15",
        "outcome_window": "72h",
        "analysis": analysis,
        "cuped": {"days": history_days},
        "primary": primary,
        "guardrails": {name: {"relative": 0.1} for name in guardrails},
        "metrics": {name: METRICS[name] for name in (primary, *guardrails)},
    }
    return Project(Folder(Path()), Settings(), {"test": OnlineDesign.model_validate(design)}, {})


def users_for(case: str, random: np.random.RandomState) -> int:
    """As `liftgate size` would advise for the fixed test, from a fresh history each time."""
    design, how = project_of(case, "fixed").designs["test"], CASES[case].users
    if how == "history":
        backtest = Look(design, simulate(design, random, 10_000, None), design.calendar.final_day)
        return Sizer(design, backtest, Limit(absolute=GAIN)).size(0.8).users
    if how == "rate":
        clusters = {"per_user": simulation.MEAN_SESSIONS, "variation": simulation.SESSIONS_CV}
        size = size_from_rate(0.61, GAIN, alpha=0.05, power=0.8, correlation=simulation.CORRELATION, **clusters)
        return 2 * size.users_per_arm
    return how


def always_valid_z(information: float, alpha: float = 0.05) -> float:
    """Waudby-Smith and others' asymptotic confidence sequence, tuned to be tightest at the final look."""
    spread = 1 + information * (-2 * math.log(alpha) + math.log(1 - 2 * math.log(alpha)))
    return math.sqrt(2 * spread / (spread - 1) * math.log(math.sqrt(spread) / alpha))


def batch(case: str, seed: int) -> Counter:
    """People act on the first `ship` or `reject` that they see."""
    random, counts = np.random.RandomState([list(CASES).index(case), seed]), Counter(tests=BATCH)
    users = users_for(case, random)
    for _ in range(BATCH):
        evidence = simulate(
            project_of(case, "fixed").designs["test"], random, users, CASES[case].treatment, CASES[case].mess
        )
        for kind in ANALYSES:
            project = project_of(case, kind)
            experiment = plan_experiment(project, "test", date.max, project.designs["test"].start)
            analysis = OnlineAnalysis(RelatedDesigns(project, []), experiment, evidence, [])
            days = [(look.cutoff + 1, analysis.ruling(look, "treatment").decision) for look in analysis.looks]
            day, decision = next((one for one in days if one[1] in ("ship", "reject")), days[-1])
            counts.update({(kind, decision): 1, (kind, "days"): day})
            if kind == "fixed":
                ruling = analysis.ruling(analysis.looks[-1], "treatment")
                unchecked = replace(ruling, checks=[one for one in ruling.checks if one.check_name not in ON_ROWS])
                counts["unchecked"] += decision != "reject" and unchecked.decision == "ship"
        counts["invalid"] += any(decision == "invalid" for _, decision in days)
        rows = [row for row in analysis.metric_results if row.role == "primary" and row.se]
        counts["peeking"] += any(row.diff > 1.96 * row.se for row in rows)
        counts["always valid"] += any(row.diff > always_valid_z((rows[-1].se / row.se) ** 2) * row.se for row in rows)
    return counts


def measure(case: str, tests: int, starmap=lambda work, jobs: [work(*job) for job in jobs]) -> dict:
    counts = sum(starmap(batch, [(case, seed) for seed in range(tests // BATCH)]), Counter())
    return Counter({key: count / counts["tests"] for key, count in counts.items()})


def clean_row(case: str, rates: dict) -> list[str]:
    cells = [f"{rates[k, 'ship']:.1%} | {rates[k, 'reject']:.1%} | {rates[k, 'days']:.1f}" for k in ANALYSES]
    return cells + ["" if CASES[case].guardrails else f"{rates[other]:.1%}" for other in ("always valid", "peeking")]


def untidy_row(_: str, rates: dict) -> list[str]:
    return [f"{rates[key]:.1%}" for key in (("fixed", "ship"), "unchecked", ("sequential", "ship"))]


PARTS = {
    "clean": (
        CLEAN,
        clean_row,
        "Fixed: ship | reject | days | Sequential: ship | reject | days | Always valid | Peeking",
    ),
    "untidy": (UNTIDY, untidy_row, "Fixed: ship | Without the checks on rows | Sequential: ship"),
}
OTHER_PARTS = {"ramps": ramps.print_ramps, "interactions": ramps.print_interactions}


def main(tests: int, parts: list[str]) -> None:
    with Pool() as pool:
        for part in (part for part in parts if part in OTHER_PARTS):
            OTHER_PARTS[part](tests, pool.starmap)
        for cases, row, header in (PARTS[part] for part in parts if part not in OTHER_PARTS):
            print(f"\n| Truth | {header} | Invalid |\n" + "|---" * (header.count("|") + 3) + "|")
            for case in cases:
                rates = measure(case, tests, pool.starmap)
                print(f"| {case} | {' | '.join(row(case, rates))} | {rates['invalid']:.1%} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000, sys.argv[2:] or [*PARTS, *OTHER_PARTS])
