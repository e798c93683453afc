"""Which attempt a candidate is. Each has less alpha than the last, so that trying until it passes does not work."""

from collections.abc import Sequence

from liftgate.decide.golden_sets.evidence import Attempt
from liftgate.design.calendar import instant_us
from liftgate.design.checks import EARLIER_ATTEMPTS
from liftgate.design.offline import OfflineDesign
from liftgate.logs.records import DecisionRecord


def attempt_number(design: OfflineDesign, attempts: Sequence[Attempt], decisions: Sequence[DecisionRecord]) -> int:
    """Count the attempts since the last that shipped. The arms of one design share its alpha, and so are one."""
    together = max(len(design.logged_arms) - 1, 1)
    numbers = [1]
    for kind in {attempt.counted_by for attempt in attempts}:
        starts = sorted(attempt.first_us for attempt in attempts if attempt.counted_by == kind)
        earlier, number = starts[: max(len(starts) - together + 1, 0)], 1
        for next_us in earlier[1:]:
            # What stood when the next attempt began. History has no row for a decision that stayed the same.
            known = {row.arm: row.decision for row in decisions if instant_us(row.recorded_at) < next_us}
            number = 1 if known and {known.get(arm) for arm in design.treatments} == {"ship"} else number + 1
        numbers.append(number)
    return max(numbers)


def share_of_alpha(design: OfflineDesign, attempt: int) -> float:
    """The shares of any number of attempts add up to 1.64. A shadow's attempts each have new requests."""
    return 1 if design.kind != "offline" or EARLIER_ATTEMPTS in design.accept else 1 / attempt**2
