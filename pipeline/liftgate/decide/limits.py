"""Limits that look like a percentage where a fraction was meant. Every kind of design has this check."""

from collections.abc import Iterable
from dataclasses import replace

from liftgate.decide import wording
from liftgate.decide.checks import check
from liftgate.decide.estimates import Test
from liftgate.design.metrics import Limit
from liftgate.design.project import Design
from liftgate.tables.results import Finding, skipped


@check("loose_limits")
def loose_limits(design: Design, tests: Iterable[Test]) -> Finding:
    limited = [(test, test.limit) for test in tests if test.limit and test.metric in design.guardrails]
    if not limited:
        return skipped("no guardrail has a limit to check.")
    found = [_doubt(test, limit, design.metrics[test.metric].display_unit) for test, limit in limited]
    return next(filter(None, found), Finding("pass", None, "No pass rests on a limit that may be a percentage."))


def _doubt(test: Test, limit: Limit, unit: str) -> Finding | None:
    key, value = ("absolute", limit.absolute or 0) if limit.relative is None else ("relative", limit.relative)
    # No share moves by a hundred points, and nothing falls by more than all of it.
    is_unbreakable = value >= 1 and unit == "share" and (key == "absolute" or test.worse_sign < 0)
    if not is_unbreakable and (key == "absolute" or value < 1):
        return None
    meant = limit.model_copy(update={key: value / 100})
    if test.verdict != "pass" or replace(test, limit=meant).verdict == "pass":
        return None
    allowed, likely = (wording.limit(unit, test.worse_sign, one) for one in (limit, meant))
    found = f"{test.metric} may change by {allowed}{', which nothing could break' if is_unbreakable else ''}."
    fix = f"If you meant {likely}, which {test.arm} does not pass, write `{key}: {value / 100:g}`, "
    fix += "and say why in `amended`."
    return Finding("hold", value, f"{found} {fix} If it is as meant, say so under `accept: {{loose_limits: REASON}}`.")
