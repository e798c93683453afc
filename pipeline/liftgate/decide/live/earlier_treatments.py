"""Whether an earlier treatment touched one arm's history more than another's.

CUPED would take such a treatment's effect for a head start, and credit the opposite to the arm.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from liftgate.stats.counts import homogeneity

# Arms that share a salt line up far beyond this. Independent tests reach it on some day about once in a thousand.
LINED_UP = 0.0002


@dataclass(frozen=True)
class HistoryArm:
    """The users who entered an arm on a day, and had been served an earlier arm during their history."""

    day: int
    arm_index: int
    earlier_experiment: str | None
    earlier_arm: str
    users: int


def lined_up_test(rows: Iterable[HistoryArm], enrolled: Sequence[int]) -> str | None:
    """The name of the earlier test whose arms are spread unevenly over today's, which have `enrolled` users each."""
    served: dict[tuple[str, str], list[int]] = defaultdict(lambda: [0] * len(enrolled))
    for row in rows:
        served[row.earlier_experiment or "an unnamed test", row.earlier_arm][row.arm_index] += row.users
    # Each earlier arm is set against everyone else, because a rollout may log only the users whom it treats.
    tables = ((name, np.array([users, np.subtract(enrolled, users)])) for (name, _), users in served.items())
    p, name = min(((test.p_value, name) for name, table in tables if (test := homogeneity(table))), default=(1, None))
    return name if p * len(served) < LINED_UP else None
