"""Limits that look like a percentage where a fraction was meant. Every kind of design has this check."""

from collections.abc import Iterable
from dataclasses import replace

from liftgate.decide import wording
from liftgate.decide.checks import check
from liftgate.decide.estimates import Test
from liftgate.design.metrics import Limit
from liftgate.design.project import Design
from liftgate.tables.results import Finding, skipped

UNLIKELY_RELATIVE = 5


@check("loose_limits")
def loose_limits(design: Design, tests: Iterable[Test]) -> Finding:
    limited = [(test, test.limit) for test in tests if test.limit and test.metric in design.guardrails]
    if not limited:
        return skipped("no guardrail has a limit to check.")
    found = [_doubt(test, limit, design.metrics[test.metric].display_unit) for test, limit in limited]
    plausible = Finding("pass", None, "Every limit is one that a change could break.")
    return max(filter(None, found), key=lambda one: one.status == "hold", default=plausible)


def _doubt(test: Test, limit: Limit, unit: str) -> Finding | None:
    key, value = ("absolute", limit.absolute or 0) if limit.relative is None else ("relative", limit.relative)
    is_unbreakable = unit == "share" and value > 1 and (key == "absolute" or test.worse_sign < 0)
    if not is_unbreakable and (key == "absolute" or value < UNLIKELY_RELATIVE):
        return None
    meant = limit.model_copy(update={key: value / 100})
    allowed, likely = (wording.limit(unit, test.worse_sign, one) for one in (limit, meant))
    found = f"{test.metric} may change by {allowed}{', which nothing could break' if is_unbreakable else ''}."
    fix = f"If you meant {likely}, write `{key}: {value / 100:g}`."
    if replace(test, limit=meant).verdict != "fail":
        return Finding("warn", value, f"{found} {fix}")
    return Finding("hold" if is_unbreakable else "warn", value, f"{found} {fix} {test.arm} is beyond that limit.")
