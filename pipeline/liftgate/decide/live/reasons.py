"""Each decision in words: the numbers that decided it, and the next step."""

from collections.abc import Mapping, Sequence
from datetime import date

from liftgate.decide import wording
from liftgate.decide.live import advice
from liftgate.decide.live.comparisons import compare
from liftgate.decide.live.drivers import main_drivers
from liftgate.decide.live.evidence import Look
from liftgate.decide.live.joins import no_users
from liftgate.decide.live.outlook import outlook
from liftgate.decide.rule import Ruling
from liftgate.decide.wording import counted, listed
from liftgate.design.contracts import HARD_CONTRACTS
from liftgate.design.online import OnlineDesign
from liftgate.tables.details import SegmentResult
from liftgate.tables.drivers import Driver
from liftgate.tables.results import HARMS, MetricResult


def reason(
    ruling: Ruling,
    look: Look,
    arm: str,
    winners: Mapping[str, Ruling],
    segments: Sequence[SegmentResult],
    drivers: Sequence[Driver],
    *,
    needs_approval: bool,
) -> str:
    design, deciding, holds = look.design, ruling.deciding, ruling.holds
    losses = [*ruling.unguarded(design), *wording.worse_segments(advice.harmed_segments(look, segments), design)]

    def explained(results: Sequence[MetricResult]) -> list[str]:
        return [text for one in results for text in (_finding(design, one), *main_drivers(design, one.metric, drivers))]

    match ruling.decision:
        case "invalid":
            sentences = ["Do not use this test.", *ruling.failures]
        case "reject":
            harms = [one for one in deciding if one.verdict in HARMS or one.metric in ruling.earlier_harms]
            gains = [one for one in deciding if one.verdict == "better"]
            sentences = [
                f"{name} was clearly worse on {day}, and still leans that way."
                for name, day in ruling.earlier_harms.items()
            ]
            sentences += [
                *explained(harms),
                *(_finding(design, one) for one in gains),
                *holds,
                *ruling.unguarded(design),
            ]
            names = [one.metric for one in harms]
            is_explained = all(main_drivers(design, name, drivers) for name in names)
            step = f"Fix what made {listed(names)} worse" if is_explained else wording.causes(names)
            sentences.append(f"Keep {design.control}. {step} before a new test.")
            sentences += _early_stop(look) if len(design.treatments) == 1 else []
        case "ship":
            sentences = explained([one for one in deciding if one.role == "primary" or not design.primary])
            sentences += advice.below_plan(look, deciding[0]) if design.primary else []
            if design.primary and design.guardrails:
                sentences.append(f"Every guardrail passes ({listed(design.guardrails)}).")
            sentences += [_finding(design, one) for one in deciding if design.primary and _is_of_contracts(design, one)]
            condition = " once it is approved; `liftgate status` shows what that needs" if needs_approval else ""
            sentences += [*_overall(look, arm), *losses]
            sentences += [advice.roll_out(look, arm, winners, condition), *_early_stop(look)]
        case "collecting":
            early = [one.detail for one in ruling.checks if (one.check_name, one.status) == ("early_harm", "warn")]
            sentences = [*early, _progress(look, arm, deciding, is_harmful=bool(early)), *holds, *losses]
        case _:
            sentences = [*_unsettled(look, deciding, holds), *losses]
    return " ".join([*sentences, *ruling.acceptances, *ruling.amendments])


def _is_of_contracts(design: OnlineDesign, result: MetricResult) -> bool:
    return result.metric == HARD_CONTRACTS and bool(design.contracts)


def _finding(design: OnlineDesign, result: MetricResult) -> str:
    if _is_of_contracts(design, result):
        return str(result.note)
    metric = design.metrics[result.metric]
    return wording.finding(metric.display_unit, metric.worse_sign, design.guardrails.get(result.metric), result)


def _overall(look: Look, arm: str) -> list[str]:
    design = look.design
    if not (design.trigger and design.primary):
        return []
    if (change := compare(look.overall, design.primary, design.arm_names.index(arm)).diff) is None:
        return []
    size = wording.change(design.metrics[design.primary].display_unit, change)
    return [f"That is among the triggered users. Over all users, {design.primary} changes by {size}."]


def _progress(look: Look, arm: str, deciding: Sequence[MetricResult], *, is_harmful: bool) -> str:
    design, calendar = look.design, look.design.calendar
    exposed = sum(row.users for row in look.enrolments)
    so_far = f"{counted(exposed, 'user')} exposed so far." if exposed else no_users(look)
    if design.stopped and look.as_of == design.last_row(date.max):
        if design.cut_short_at:
            return f"{so_far} The test was taken down. Its sessions show no clear harm, so it stays undecided."
        return f"{so_far} The test was stopped before its answer was due. Remove `stopped` to let it finish."
    if (stop := design.cut_short_at) and look.as_of >= stop.date():
        due = f"Its last outcome windows close with the logs of {design.last_row(date.max)}."
        return f"{so_far} The test was stopped at {stop:%Y-%m-%d %H:%M}. {due}"
    # A missing price, say, is better fixed now than found on the final day.
    blocked = [
        str(one.note) if _is_of_contracts(design, one) else f"{one.metric} has no estimate: {one.note}"
        for one in deciding
        if one.diff is None and one.verdict == "inconclusive" and look.cutoff >= 0
    ]
    due = f"The answer is due with the logs of {calendar.final_day}"
    earliest = calendar.date_of(look.cutoff + look.days_to_early_ship)
    if design.analysis == "sequential" and not look.may_ship and earliest < design.end:
        due += f", or from {calendar.first_day_counting(earliest)} for a clear win"
    course = outlook(look, design.treatments.index(arm) + 1) if exposed else []
    if exposed and (futile := advice.futility(look, design.treatments.index(arm) + 1)):
        return " ".join([so_far, *blocked, f"{due}.", *futile])
    return " ".join([so_far, *blocked, f"{due}{'' if is_harmful else '; keep the test as it is until then'}.", *course])


def _early_stop(look: Look) -> list[str]:
    if look.is_final or look.design.stopped:
        return []
    return [f"The test can stop early: when you act, add `stopped: {look.as_of}` to its design."]


def _unsettled(look: Look, deciding: Sequence[MetricResult], holds: list[str]) -> list[str]:
    design = look.design
    if not look.enrolments:
        return [no_users(look)]
    open_ = [one for one in deciding if one.verdict == "inconclusive"]
    sentences = [*holds, *(_finding(design, one) for one in deciding if one in open_ or one.role == "primary")]
    if holds or any(one.ci_low is None for one in open_):
        return [*sentences, f"Keep {design.control} until that is fixed."]
    if any(design.corrector_of(design.metrics[one.metric]) for one in open_):
        return [*sentences, f"Keep {design.control}. The table judge_results says whether more labels could settle it."]
    return [*sentences, *advice.ruled_out(look, open_)]
