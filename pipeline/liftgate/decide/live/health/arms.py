"""Checks on who is in which arm."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date

import numpy as np

from liftgate.decide.checks import check
from liftgate.decide.live.evidence import Look
from liftgate.decide.live.health.srm_diagnosis import diagnosis
from liftgate.decide.live.joins import no_users
from liftgate.decide.live.what_if import in_each_phase, while_curable
from liftgate.decide.wording import counted, listed, p_value, percent
from liftgate.design.canary import StepDesign
from liftgate.design.checks import ONLINE
from liftgate.stats.counts import homogeneity, independence, merged, sample_ratio
from liftgate.tables.results import Finding, Status

FEWEST_TO_FAIL, FEWEST_IN_AN_ARM = 5, 20
SHARE_TO_FAIL = 0.01
CROSSOVER_SHARE_TO_WARN = 0.001
TRIGGER_FIX = "The arms do not trigger alike. Trigger on something that both log before the treatment acts."


@check("srm", ONLINE)
def srm(look: Look) -> Finding:
    return in_each_phase(look, lambda phase: sample_ratio_mismatch(phase, None))


def sample_ratio_mismatch(look: Look, fix: str | None) -> Finding:
    """`fix` stands in place of the diagnosis by day."""
    everyone = _split(look, "Users", look.enrolled, fix)
    if everyone.status != "fail" and (uneven := _uneven_periods(look, fix)):
        return uneven
    triggered = [look.users(arm) for arm in range(len(look.design.arms))] if look.design.trigger else []
    if everyone.status == "fail" or not any(triggered):
        return everyone
    of_triggered = _split(look, "Triggered users", triggered, TRIGGER_FIX)
    is_graver = of_triggered.status == "fail" or (of_triggered.status == "hold" and everyone.status == "pass")
    return of_triggered if is_graver else everyone


def _uneven_periods(look: Look, fix: str | None) -> Finding | None:
    """Imbalances on different days can cancel, and the arms then compare easy days with hard ones."""
    design, days = look.design, defaultdict[int, Counter[int | None]](Counter)
    for row in look.enrolments:
        days[row.day][row.arm_index] += row.users
    by_day = np.array([[days[day][arm] for arm in range(len(design.arms))] for day in sorted(days)], ndmin=2)
    test = homogeneity(merged(by_day, FEWEST_IN_AN_ARM / min(design.shares.values()))) if len(days) > 1 else None
    # It is tested anew at each look, and must not take back its word.
    if not test or test.p_value >= design.srm_alpha / 10:
        return None
    found = f"New users split differently from one period to the next ({p_value(test.p_value)})."
    return Finding("fail", test.p_value, f"{found} {fix or diagnosis(look)}")


def _split(look: Look, who: str, counts: list[int], fix: str | None) -> Finding:
    design = look.design
    test = sample_ratio(counts, list(design.arms.values()))
    if test is None:
        return Finding("warn", None, no_users(look))
    p = test.p_value
    split = listed(f"{arm} {count:,}" for arm, count in zip(design.arms, counts, strict=True))
    planned = ":".join(f"{share * 100:.4g}" for share in design.shares.values())
    if p >= design.srm_alpha:
        return Finding("pass", p, f"{who} split {split}, as a plan of {planned} allows ({p_value(p)}).")
    found = f"{who} split {split}, against a plan of {planned} ({p_value(p)}, chi-square {test.statistic:,.1f})."
    # Looking daily gives chance many tries, so it takes stronger evidence to fail before the end.
    if look.as_of < design.end and p >= design.srm_alpha / 10:
        return Finding("hold", p, f"{found} This may still be chance: check the logging, and look again later.")
    return Finding("fail", p, f"{found} {fix or diagnosis(look)}")


@check("crossover")
def crossover(look: Look) -> Finding:
    return in_each_phase(look, _crossed)


def _crossed(look: Look) -> Finding:
    crossed = sum(users for day, users in look.evidence.crossovers.items() if day <= look.day)
    share, status = _strays(look, crossed, CROSSOVER_SHARE_TO_WARN)
    detail = f"{counted(crossed, 'user')} ({percent(share)}) were served an arm other than their own."
    if status != "pass":
        detail += " They count in their first arm, which dilutes the effect. Make assignment stick to the user."
        detail += "" if isinstance(look.design, StepDesign) else " If you changed the split, add that under `phases`."
        detail += (
            " If a flag gives its default until it has loaded, leave those rows out with `where` under logs.exposures "
            "or logs.assignments in liftgate.yaml. Or say why the result holds under `accept: {crossover: REASON}`."
        )
    return while_curable(look, Finding(status, share, detail), SHARE_TO_FAIL)


@check("assignment")
def assignment(look: Look) -> Finding:
    wrong = [row for row in look.enrolments if row.defies_salt or row.arm_index is None]
    users = sum(row.users for row in wrong)
    share, status = _strays(look, users, 0)
    if not users:
        source = "salt gives" if look.design.salt else "design names; without a salt, no more can be checked"
        return Finding("pass", share, f"Every user is in an arm that the {source}.")
    detail = f"The logs put {counted(users, 'user')} ({percent(share)}) in another arm than the design gives them."
    if unplanned := sorted({arm for row in wrong for arm in (row.unplanned_arm, row.last_unplanned_arm) if arm}):
        names = listed(f"`{arm}`" for arm in unplanned)
        detail += f" The logs name {names}, in any case, and the design {listed(look.design.arms)}."
        detail += " Use the logs' names under `arms`, with the control first, or fix the logging."
    if any(row.defies_salt for row in wrong):
        detail += (
            " Check that the service uses the same salt, weights and order of arms, and hashes the design's `unit`."
        )
    return Finding(status, share, detail)


def _strays(look: Look, users: int, share_to_warn: float) -> tuple[float, Status]:
    share = users / max(sum(row.users for row in look.enrolments), 1)
    if share > SHARE_TO_FAIL and users >= FEWEST_TO_FAIL:
        return share, "fail"
    return share, "warn" if share > share_to_warn else "pass"


@check("carryover")
def carryover(look: Look, same_salt: Iterable[tuple[str, date]]) -> Finding:
    """`same_salt` has the name and start of each test outside this one's ramp that used its salt."""
    if earlier := sorted({name for name, start in same_salt if start <= look.as_of}):
        detail = f"The salt was also used by {listed(earlier)}, whose effect may carry over. Give each test its own."
        return Finding("warn", None, detail)
    tables: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    for row in look.fullest_phase.evidence.overlaps:
        if row.day <= look.day:
            tables[row.other_experiment][str(row.arm_index), row.other_arm] += row.users
    tests = sorted((test.p_value, other) for other, cells in tables.items() if (test := independence(cells)))
    p = min(tests[0][0] * len(tests), 1.0) if tests else None
    if p is not None and p < look.design.srm_alpha:
        detail = f"Users' arms line up with their arms in {tests[0][1]} ({p_value(p)}), so the two effects are mixed."
        return Finding("warn", p, f"{detail} Give each test its own salt.")
    return Finding("pass", p, "The arms line up with no other recent test's.")
