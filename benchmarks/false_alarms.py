"""How often daily checks invalidate a healthy test that runs on two model versions: false_alarms.py [TESTS].

Prints a Markdown table. The tests import it, to run a few hundred.
"""

import sys
from collections import Counter

import numpy as np

from liftgate.decide.live.evidence import Enrolment, Evidence, Look, ModelDay, ModelShare
from liftgate.decide.live.health.arms import srm
from liftgate.decide.live.health.calls import model_drift
from liftgate.design.online import OnlineDesign

DAYS = 14
DESIGN = OnlineDesign.model_validate(
    {
        "kind": "online",
        "logged_as": "test",
        "arms": {"control": 1, "treatment": 1},
        "start": "2026-03-02",
        "end": "2026-03-15",
        "outcome_window": "24h",
        "primary": "turns",
        "metrics": {"turns": {"numerator": "turns", "denominator": "users", "better": "higher"}},
    }
)
# The users, and each arm's share of them on the second version.
CASES = {
    "30% in both arms, 1,000 users": (1000, (0.3, 0.3)),
    "30% in both arms, 3,000 users": (3000, (0.3, 0.3)),
    "30% against 40%, 3,000 users": (3000, (0.3, 0.4)),
    "0% against 20%, 1,000 users": (1000, (0.0, 0.2)),
}


def simulate(random: np.random.Generator, users: int, shares: tuple[float, float]) -> Evidence:
    """A user keeps one version, and a session has one call."""
    arms = random.integers(2, size=users)
    versions = random.random(users) < np.array(shares)[arms]
    owners = np.repeat(np.arange(users), random.geometric(1 / 3, users))
    daily = np.bincount(random.integers(DAYS, size=len(owners)) * users + owners, minlength=DAYS * users)
    running, evidence = daily.reshape(DAYS, users).cumsum(axis=0), Evidence()
    for arm in range(2):
        entered = np.diff(np.count_nonzero(running[:, arms == arm], axis=1), prepend=0).tolist()
        evidence.enrolments.extend(Enrolment(day, arm, False, None, new) for day, new in enumerate(entered))
        for version in np.unique(versions[arms == arm]):
            own, name = running[:, (arms == arm) & (versions == version)], "new" if version else "old"
            totals = own.sum(axis=1)
            sums = np.column_stack([np.diff(totals, prepend=0), (own > 0).sum(axis=1), totals, (own**2).sum(axis=1)])
            for day, (today, seen, calls, squares) in enumerate(sums.tolist()):
                evidence.model_days.append(ModelDay(day, arm, name, today, today, 0, 0, 0, 0))
                evidence.model_shares.append(ModelShare(day, arm, name, seen, calls, squares, squares))
    return evidence


def measure(case: str, tests: int) -> dict[str, float]:
    random, counts = np.random.default_rng(list(CASES).index(case)), Counter()
    for _ in range(tests):
        evidence = simulate(random, *CASES[case])
        looks = [Look(DESIGN, evidence, DESIGN.calendar.date_of(day)) for day in range(DAYS + 1)]
        drifts = [model_drift(look).status for look in looks]
        counts["drift"] += "fail" in drifts
        counts["invalid"] += "fail" in drifts or any(srm(look).status == "fail" for look in looks)
        counts["blocked"] += drifts[-1] in ("hold", "fail")
    return {name: count / tests for name, count in counts.items()}


def main(tests: int) -> None:
    print("| On the second version | `model_drift` fails on some day | It or `srm` does | It blocks the final day |")
    print("|---" * 4 + "|")
    for case, (_, shares) in CASES.items():
        rates = measure(case, tests if shares[0] == shares[1] else tests // 10)
        print(f"| {case} | {' | '.join(f'{rate:.1%}' for rate in rates.values())} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 4000)
