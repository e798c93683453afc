"""A live test's contracts: who breaks them, and whether the logs can tell."""

from collections.abc import Iterator, Sequence

from liftgate.decide.live.evidence import Evidence, Look
from liftgate.decide.live.joins import unjoined
from liftgate.decide.turn_checks import CheckCount, Tally
from liftgate.decide.violations import upheld, violation
from liftgate.decide.wording import counted, listed, percent
from liftgate.design.contracts import HARD_CONTRACTS, UNCHECKED_SHARE_TO_WITHHOLD, UNCHECKED_TURNS, Contract
from liftgate.design.fields import fold
from liftgate.design.live import LiveDesign
from liftgate.design.online import OnlineDesign
from liftgate.errors import LiftgateError
from liftgate.logs.records import Violation
from liftgate.tables.details import MetricDefinition
from liftgate.tables.golden_sets import ContractResult
from liftgate.tables.results import MetricResult


def _main(look: Look) -> Look:
    """Only this window's scope has every contract."""
    return look.within(look.design.main_window)


def _tally(look: Look, contract: str, arm: str) -> Tally:
    first_open = look.calendar.first_open_day(look.as_of)

    def is_due(row: CheckCount) -> bool:
        return row.due_day <= look.day and not look.excluded & {row.day, row.due_day}

    def is_closed(row: CheckCount) -> bool:
        return look.is_final or look.calendar.date_of(row.day) <= first_open

    rows = look.evidence.check_counts.get((contract, fold(arm)), [])
    return Tally.of((row for row in rows if row.day <= look.day), is_due, is_closed)


def require_checked_outputs(look: Look) -> None:
    for rows in _main(look).evidence.check_counts.values():
        if problem := next((row.problem for row in rows if row.problem), None):
            raise LiftgateError(problem)


def contract_results(name: str, look: Look) -> Iterator[ContractResult]:
    look = _main(look)
    for title, contract in look.design.contracts.items():
        for arm in look.design.arms:
            tally = _tally(look, title, arm)
            is_blind = _log_faults(look, [contract]) or (contract.reads_tools and not tally.turns_with_tools)
            counts = tally.turns, tally.violations, tally.turns - tally.violations if is_blind else tally.unchecked
            yield ContractResult(name, look.as_of, arm, title, contract.severity, *counts, tally.example)


def hard_definitions(name: str, design: LiveDesign) -> Iterator[MetricDefinition]:
    if design.contracts_of("hard"):
        text = "the largest share of turns that break one hard contract, which must be 0"
        yield MetricDefinition(name, HARD_CONTRACTS, "guardrail", text, "share", "lower", None, None)


def certain_violations(design: OnlineDesign, evidence: Evidence) -> Iterator[Violation]:
    """Yield the first violation of each hard contract in each arm that no late row can undo."""
    for (title, arm), rows in evidence.check_counts.items():
        times = [row.first_certain_us for row in rows if row.first_certain_us is not None]
        if times and design.contracts[title].severity == "hard":
            yield violation(design, arm, title, min(times), None)


def hard_contracts(name: str, look: Look, past: Sequence[Violation]) -> Iterator[MetricResult]:
    """A row for each treatment. No statistics: one violation fails."""
    look, design = _main(look), look.design
    if not (contracts := design.contracts_of("hard")):
        return
    tallies = {arm: {title: _tally(look, title, arm) for title in contracts} for arm in design.arms}
    shares = {arm: max(one.violations / max(one.turns, 1) for one in own.values()) for arm, own in tallies.items()}
    first_us, end_us = look.calendar.starts_us(design.start), look.calendar.ends_us(look.as_of)
    past = [record for record in past if first_us <= record.at_us < end_us]
    for arm in design.treatments:
        verdict, note = _verdict(look, arm, tallies[arm])
        if found := _violations(tallies[design.control]):
            note += f" The control breaks {found}, but only a treatment can be rejected for that."
        key = name, look.as_of, arm, HARD_CONTRACTS, "guardrail"
        yield upheld(MetricResult(*key, shares[design.control], shares[arm], verdict=verdict, note=note), design, past)


def _violations(tallies: dict[str, Tally]) -> str:
    return listed(
        f"{title} in {counted(tally.violations, 'turn')} (such as {tally.example})"
        for title, tally in tallies.items()
        if tally.violations
    )


def _verdict(look: Look, arm: str, tallies: dict[str, Tally]) -> tuple[str, str]:
    if found := _violations(tallies):
        return "fail", f"{arm} breaks the hard contract {found}."
    if faults := _log_faults(look, list(look.design.contracts_of("hard").values())):
        return "inconclusive", f"The hard contracts cannot be checked. {faults}"
    if waiting := [f"{title} in {counted(one.waiting, 'turn')}" for title, one in tallies.items() if one.waiting]:
        return "inconclusive", f"{arm} breaks {listed(waiting)}, unless the missing tool calls are only late."
    gaps = " ".join([*_unchecked_turns(look, arm, tallies), *_doubtful_rows(look, arm)])
    if blind := [title for title, one in tallies.items() if one.is_blind]:
        return "inconclusive", f"No turn of {arm} could be checked against {listed(blind)}. {gaps}".strip()
    if not gaps:
        return "pass", f"No turn of {arm} breaks a hard contract."
    if reason := look.design.accept.get(UNCHECKED_TURNS):
        found = f"No checked turn of {arm} breaks a hard contract. {gaps}"
        return "pass", f'{found} The design accepts {UNCHECKED_TURNS}: "{reason}"'
    fix = f"Fix the logs, or say why the checked turns are enough under `accept: {{{UNCHECKED_TURNS}: REASON}}`."
    return "inconclusive", f"The hard contracts cannot be checked on every turn. {gaps} {fix}"


def _log_faults(look: Look, contracts: list[Contract]) -> str:
    logs = sorted({log for contract in contracts for log in contract.turn_logs})
    return " ".join(fault for log in logs if (fault := unjoined(look, log, "contracts")))


def _unchecked_turns(look: Look, arm: str, tallies: dict[str, Tally]) -> Iterator[str]:
    for title, tally in tallies.items():
        if look.design.contracts[title].reads_tools and tally.turns and not tally.turns_with_tools:
            yield f"No turn of {arm} has a tool call, so the calls that {title} reads may not be logged."
        elif tally.without_calls:
            yield f"The logs lack the calls, times or cost to check {title} on {counted(tally.without_calls, 'turn')}."
        if tally.without_output:
            yield f"No transcript has the output to check {title} on {counted(tally.without_output, 'turn')}."


def _doubtful_rows(look: Look, arm: str) -> Iterator[str]:
    """Even one such row could break a contract, unless it is known to be another arm's."""
    suspects = look.design.arm_names.index(arm), None
    for log in sorted(look.design.contract_logs("hard")):
        rows = [row for row in look.fates if row.log == log and row.row_day not in look.excluded]
        unusable = sum(row.row_count for row in rows if row.fate == "unusable" and row.arm_index in suspects)
        if log == "transcripts":
            unusable = round(sum(row.unusable_rows for day, row in look.log_days[log].items() if day >= 0))
        if unusable:
            yield f"The {log} log has {counted(unusable, 'unusable row')}, which the table data_quality lists."
        if copies := sum(row.row_count for row in rows if row.fate == "conflicting_copy" and row.arm_index in suspects):
            found = f"The {log} log has {counted(copies, 'row')} with another row's id but other values."
            yield f"{found} Give each row its own id, or set logs.{log}.copies."


def soft_gaps(look: Look, arm_index: int) -> tuple[str, bool]:
    """What to say of the turns that the soft contracts could not be checked on, and whether they are too many."""
    look, design = _main(look), look.design
    contracts = design.contracts_of("soft")
    if faults := _log_faults(look, list(contracts.values())):
        return faults, True
    notes = []
    for arm in dict.fromkeys((design.control, design.arm_names[arm_index])):
        tallies = {title: tally for title in contracts if (tally := _tally(look, title, arm)).turns}
        for title, tally in tallies.items():
            is_untraced = contracts[title].reads_tools and not tally.turns_with_tools
            share = 1 if is_untraced else tally.without_calls / tally.turns
            if share > UNCHECKED_SHARE_TO_WITHHOLD:
                note = f"The logs lack the calls, times or cost to check {title} on {percent(share)} of {arm}'s turns."
                return note, True
        if lacking := max((tally.without_calls + tally.without_output for tally in tallies.values()), default=0):
            notes.append(f"{counted(lacking, 'turn')} of {arm}")
    return f"It leaves out {listed(notes)}, for lack of a transcript, calls or a cost." if notes else "", False
