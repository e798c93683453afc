"""How soon a canary is rolled back, and how often it errs: canaries.py [RUNS].

Users come back, and the product's own looks and bounds decide. Prints a Markdown table.
"""

import sys
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from multiprocessing import Pool
from pathlib import Path

import numpy as np

from liftgate.decide.canary.looks import step_looks
from liftgate.decide.canary.plan import plan_canary
from liftgate.decide.live.evidence import EVERYONE, Evidence
from liftgate.design.canary import CanaryDesign
from liftgate.design.project import Folder, Project
from liftgate.design.settings import Settings
from liftgate.logs.canaries import CanaryEvent, Rollout
from liftgate.stats.ratio import Moments

START, HOUR = datetime(2026, 3, 2, tzinfo=UTC), timedelta(hours=1)
# With these, 20,000 different users come each day.
USERS, SESSIONS_A_QUARTER = 100_000, 260
FAILING, LIMIT = 0.01, 0.01
WEEK, THREE_STEPS = ((0.05, 168),), ((0.05, 24), (0.25, 48), (0.5, 96))
METRICS = {
    "users": {"numerator": {"users_with": "handoff"}, "denominator": "users", "better": "lower"},
    "sessions": {"numerator": {"sessions_with": "handoff"}, "denominator": "sessions", "better": "lower"},
}


@dataclass(frozen=True)
class World:
    treated_failing: float
    steps: tuple[tuple[float, int], ...] = WEEK
    per: str = "users"
    is_by_chance: bool = False
    """Whether any session can fail. Otherwise a user fails on every visit or on none."""


def _moments(tops: np.ndarray, bottoms: np.ndarray) -> Moments:
    pairs = np.array([tops, bottoms])[:, bottoms > 0]
    covariance = np.cov(pairs) if pairs.shape[1] > 1 else np.zeros((2, 2))
    return Moments(pairs.shape[1], *pairs.sum(axis=1), pairs.mean(axis=1), covariance)


def _share_moments(failed: int, users: int) -> Moments:
    share = failed / users
    return Moments(
        users, failed, users, np.array([share, 1]), np.diag([share * (1 - share) * users / max(users - 1, 1), 0])
    )


def rollout(world: World, seed: int) -> tuple[str, float]:
    """rollback, ship or waiting, and after how many hours. The last step is watched for as long as it was planned."""
    steps = [{"share": share, "hours": hours} for share, hours in world.steps]
    keys = {"variants": {"control": "a", "treatment": "b"}, "salt": "s", "start": START, "outcome_window": "15m"}
    criteria = {"guardrails": {"failed": {"absolute": LIMIT}}, "metrics": {"failed": METRICS[world.per]}}
    design = CanaryDesign.model_validate({"kind": "canary", "logged_as": "c", "steps": steps} | keys | criteria)
    ends = [START + int(hours) * HOUR for hours in np.cumsum([hours for _, hours in world.steps])]
    events = [
        CanaryEvent(at, "c", "advance", at, number + 2, world.steps[number + 1][0], "")
        for number, at in enumerate(ends[:-1])
    ]
    # The last step may ship at any look of one more day.
    canary = plan_canary(
        Project(Folder(Path()), Settings(), {"c": design}, {}),
        Rollout("c", design, events, ends[-1] + 24 * HOUR * (len(ends) > 1)),
    )
    random = np.random.default_rng(seed)
    buckets, luck, activity = random.random(USERS), random.random(USERS), np.cumsum(random.exponential(size=USERS))
    for run, test in zip(canary.rollout.steps, canary.tests, strict=True):
        is_treated, evidence = buckets < run.step.share, Evidence(frozenset({"exposures", "outcomes"}))
        failing, failures, sessions = (
            np.where(is_treated, world.treated_failing, FAILING),
            np.zeros(USERS),
            np.zeros(USERS),
        )
        looks, counted, members = step_looks(design, run, test, evidence), -1, [~is_treated, is_treated]
        for cutoff in test.cutoffs:
            users = np.searchsorted(activity, random.random(SESSIONS_A_QUARTER * (cutoff - counted)) * activity[-1])
            np.add.at(sessions, users, 1)
            np.add.at(
                failures, users, (random.random(len(users)) if world.is_by_chance else luck[users]) < failing[users]
            )
            counted, seen, failed = cutoff, sessions > 0, failures > 0
            for arm, own in enumerate(members):
                counts = np.count_nonzero(failed & own), np.count_nonzero(seen & own)
                moments = _share_moments(*counts) if world.per == "users" else _moments(failures[own], sessions[own])
                evidence.moments.update({(cutoff, index, arm, EVERYONE): moments for index in (0, 1)})
            look = next(looks)
            if look.harms:
                return "rollback", (look.at - START) / HOUR
            if look.is_of_last_step and look.at >= run.due and look.guardrails[0].verdict == "pass":
                return "ship", (look.at - START) / HOUR
    return "waiting", np.nan


WORLDS = {
    "Ten times the failures": World(0.10),
    "Three times the failures": World(0.03),
    "Healthy, for a week": World(FAILING),
    "Healthy, where any session can fail": World(FAILING, is_by_chance=True),
    "Healthy, in three steps": World(FAILING, THREE_STEPS),
    "At its limit, in three steps": World(FAILING + LIMIT, THREE_STEPS),
    "At its limit, in one step of a day": World(FAILING + LIMIT, ((0.05, 24),)),
    "Three times the failures, per session": World(0.03, per="sessions"),
}


def row(title: str, runs: int) -> str:
    ends, hours = map(np.array, zip(*(rollout(WORLDS[title], seed) for seed in range(runs)), strict=True))
    median = np.median(np.where(ends == "rollback", hours, np.inf))
    cells = (
        f"{np.mean(ends == 'rollback'):.1%}",
        f"{median:g}" if median < np.inf else "",
        f"{np.mean(ends == 'ship'):.1%}",
    )
    return f"| {title} | {' | '.join(cells)} |"


def main(runs: int) -> None:
    print("| Truth | Rolled back | Median hours | Ships |\n|---|---|---|---|")
    with Pool() as pool:
        print("\n".join(pool.starmap(row, [(title, runs) for title in WORLDS], 1)))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
