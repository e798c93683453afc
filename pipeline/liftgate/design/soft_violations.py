"""The metric that a live design's soft contracts make up."""

from functools import cached_property
from typing import Any

from liftgate.design.contracts import HARD_CONTRACTS, SOFT_VIOLATIONS
from liftgate.design.fields import KeyProblem
from liftgate.design.measures import Measure
from liftgate.design.metrics import Metric, Unit


class SoftViolationRate(Metric):
    @cached_property
    def unit(self) -> Unit:
        return "share"

    @property
    def definition(self) -> str:
        return "the share of checked turns that break a soft contract"


SOFT_VIOLATION_RATE = SoftViolationRate.model_construct(
    mean=Measure("turn_checks", value="soft_violation"), better="lower"
)


def with_soft_violations(given: dict[str, Any]) -> dict[str, Any]:
    """A design as it was written, with that metric if it has a soft contract."""
    own, contracts = given.get("metrics") or {}, given.get("contracts")
    if not contracts or not isinstance(contracts, dict) or not isinstance(own, dict):
        return given
    for name in (HARD_CONTRACTS, SOFT_VIOLATIONS):
        if own.get(name, SOFT_VIOLATION_RATE) is not SOFT_VIOLATION_RATE:
            raise KeyProblem(("metrics", name), "is the name of a result of the design's `contracts`. Rename it.")
    has_soft = any(isinstance(rule, dict) and rule.get("severity") == "soft" for rule in contracts.values())
    return given | {"metrics": own | {SOFT_VIOLATIONS: SOFT_VIOLATION_RATE}} if has_soft else given
