"""Each decision in words: the numbers that decided it, and the next step."""

from collections.abc import Mapping, Sequence
from datetime import date
from itertools import chain
from typing import NamedTuple

from liftgate.decide import wording
from liftgate.decide.live import advice, holdouts
from liftgate.decide.live.comparisons import compare
from liftgate.decide.live.drivers import main_drivers
from liftgate.decide.live.evidence import FEWEST_DAYS_TO_SHIP, Look
from liftgate.decide.live.joins import no_users
from liftgate.decide.live.outlook import outlook
from liftgate.decide.live.recounts import Recounts
from liftgate.decide.rule import Reason, Ruling
from liftgate.decide.wording import counted, listed
from liftgate.design.contracts import HARD_CONTRACTS
from liftgate.design.online import OnlineDesign
from liftgate.stats.quantile import ROUNDED
from liftgate.tables.details import SegmentResult
from liftgate.tables.drivers import Driver
from liftgate.tables.results import MetricResult


class Details(NamedTuple):
    """What is known of one arm on the newest day only."""

    segments: Sequence[SegmentResult]
    drivers: Sequence[Driver]
    recounts: Recounts | None


def reason(
    ruling: Ruling, look: Look, arm: str, winners: Mapping[str, Ruling], details: Details, *, needs_approval: bool
) -> Reason:
    design, harmed = look.design, advice.harmed_segments(look, details.segments)
    match ruling.decision:
        case "invalid":
            said = Reason(ruling.failures, next_step=["Do not use this test's numbers."])
        case "reject":
            said = _rejection(ruling, look, details.drivers)
        case "ship":
            said = _win(ruling, look, arm, details.drivers)
            condition = " once it is approved; `liftgate status` shows what that needs" if needs_approval else ""
            said.next_step = [advice.roll_out(look, arm, winners, condition), *_early_stop(look)]
        case "collecting":
            is_uneven = bool(harmed or advice.uneven_segments(look, details.segments))
            said = _progress(ruling, look, arm, is_uneven=is_uneven)
        case _:
            said = _unsettled(look, ruling.deciding, ruling.holds)
    if ruling.decision not in ("invalid", "reject"):
        named = {row.dimension for row in harmed}
        named |= {row.dimension for row in details.drivers if row.is_clear and said.cause}
        said.caveats += [*ruling.unguarded(design), *wording.worse_segments(harmed, design)]
        said.caveats += advice.uneven_segments(look, [row for row in details.segments if row.dimension not in named])
        said.caveats += _warning(ruling, "interaction") + _short_test(look)
    if design.is_holdout and ruling.decision != "invalid":
        said = holdouts.worded(said, ruling, look, arm, details.recounts)
    said.caveats += [*ruling.acceptances, *ruling.amendments]
    return said


def _warning(ruling: Ruling, check: str) -> list[str]:
    warned = (row for row in ruling.checks if row.status == "warn" and not row.accepted_because)
    return [row.detail for row in warned if row.check_name == check]


def _short_test(look: Look) -> list[str]:
    if not look.is_final or (days := look.design.calendar.days) >= FEWEST_DAYS_TO_SHIP:
        return []
    return [f"The test ran for {counted(days, 'day')}, so it has not seen a whole week. Other weekdays may differ."]


def _rejection(ruling: Ruling, look: Look, drivers: Sequence[Driver]) -> Reason:
    design, names = look.design, [row.metric for row in ruling.harms]
    earlier = ruling.earlier_harms.items()
    found = [f"{name} was clearly worse on {day}, and still leans that way." for name, day in earlier]
    found += [_finding(design, row) for row in ruling.harms]
    causes = [main_drivers(design, name, drivers) for name in names]
    step = f"Fix what made {listed(names)} worse" if all(causes) else wording.causes(names)
    steps = [f"Keep {design.control}. {step} before a new test."]
    if len(design.treatments) < 2:
        steps += _early_stop(look)
    gains = [_finding(design, row, is_held=bool(ruling.holds)) for row in ruling.deciding if row.verdict == "better"]
    return Reason(found, list(chain(*causes)), steps, [*gains, *ruling.holds, *ruling.unguarded(design)])


def _win(ruling: Ruling, look: Look, arm: str, drivers: Sequence[Driver]) -> Reason:
    design, deciding = look.design, ruling.deciding
    leading = [row for row in deciding if row.role == "primary" or not design.primary]
    said = Reason([_finding(design, row) for row in leading], caveats=_overall(look, arm))
    said.cause = [text for row in leading for text in main_drivers(design, row.metric, drivers)]
    if design.primary:
        said.finding += advice.below_plan(look, deciding[0])
        said.finding += [f"Every guardrail passes ({listed(design.guardrails)})."] if design.guardrails else []
        said.finding += [_finding(design, row) for row in deciding if _is_of_contracts(design, row)]
    if len(look.phases) > 1:
        said.caveats.append(f"That pools the {len(look.phases)} phases of the ramp.")
    return said


def _is_of_contracts(design: OnlineDesign, result: MetricResult) -> bool:
    return result.metric == HARD_CONTRACTS and bool(design.contracts)


def _finding(design: OnlineDesign, result: MetricResult, *, is_held: bool = False) -> str:
    if _is_of_contracts(design, result):
        return str(result.note)
    metric, limit = design.metrics[result.metric], design.guardrails.get(result.metric)
    return wording.finding(metric.display_unit, metric.worse_sign, limit, result, is_held=is_held)


def _overall(look: Look, arm: str) -> list[str]:
    design = look.design
    if not (design.trigger and design.primary):
        return []
    if (change := compare(look.overall, design.primary, design.arm_names.index(arm)).diff) is None:
        return []
    size = wording.change(design.metrics[design.primary].display_unit, change)
    return [f"The result is that of the triggered users. Over all users, {design.primary} changes by {size}."]


def _progress(ruling: Ruling, look: Look, arm: str, *, is_uneven: bool) -> Reason:
    design, calendar, harm = look.design, look.design.calendar, _warning(ruling, "early_harm")
    exposed = sum(row.users - row.returned_users for row in look.enrolments)
    said = Reason([*harm, *ruling.holds, f"{counted(exposed, 'user')} exposed so far." if exposed else no_users(look)])
    if design.stopped and look.as_of == design.last_row(date.max):
        if design.cut_short_at:
            said.finding.append("The test was taken down. Its sessions show no clear harm, so it stays undecided.")
        else:
            said.finding.append("The test was stopped before its answer was due.")
            said.next_step = ["Remove `stopped` to let it finish."]
        return said
    if (stop := design.cut_short_at) and look.as_of >= stop.date():
        said.finding.append(f"The test was stopped at {stop:%Y-%m-%d %H:%M}.")
        said.next_step = [f"Its last outcome windows close with the logs of {design.last_row(date.max)}."]
        return said
    # A missing price, say, is better fixed now than found on the final day.
    said.finding += [
        str(one.note) if _is_of_contracts(design, one) else f"{one.metric} has no estimate: {one.note}"
        for one in ruling.deciding
        if one.diff is None and one.verdict == "inconclusive" and look.cutoff >= 0
    ]
    due, arm_index = f"The answer is due with the logs of {calendar.final_day}", design.arm_names.index(arm)
    earliest = calendar.date_of(look.cutoff + look.days_to_early_ship)
    if design.analysis == "sequential" and not look.may_ship and earliest < design.end:
        due += f", or from {calendar.first_day_counting(earliest)} for a clear win"
    raising = advice.next_phase(look, ruling, arm_index, is_harmful=bool(harm), is_uneven=is_uneven)
    futile = advice.futility(look, arm_index) if exposed else []
    if not (harm or futile or raising):
        due += "; keep the test as it is until then"
    prospects = futile or (outlook(look, arm_index) if exposed else [])
    said.next_step = [*raising, f"{due}.", *prospects]
    return said


def _early_stop(look: Look) -> list[str]:
    if look.is_final or look.design.stopped:
        return []
    return [f"The test can stop early: when you act, add `stopped: {look.as_of}` to its design."]


def _unsettled(look: Look, deciding: Sequence[MetricResult], holds: list[str]) -> Reason:
    design = look.design
    if not look.enrolments:
        return Reason([no_users(look)])
    open_, keep = [row for row in deciding if row.verdict == "inconclusive"], f"Keep {design.control}"
    found = [_finding(design, row, is_held=bool(holds)) for row in deciding if row in open_ or row.role == "primary"]
    if holds:
        return Reason(holds, next_step=[f"{keep} until that is fixed."], caveats=found)
    if any(row.ci_low is None for row in open_):
        return Reason(found, next_step=[f"{keep} until that is fixed."])
    if any(design.corrector_of(design.metrics[row.metric]) for row in open_):
        return Reason(found, next_step=[f"{keep}. The table judge_results says whether more labels could settle it."])
    if rounded := [row.metric for row in open_ if ROUNDED in (row.note or "")]:
        return Reason(found, [ROUNDED], [f"{keep}. Log finer times for {listed(rounded)}, or use a mean."])
    *ruled_out, step = advice.ruled_out(look, open_)
    return Reason([*found, *ruled_out], next_step=[step])
