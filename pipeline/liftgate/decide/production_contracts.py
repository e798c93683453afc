"""The contracts of liftgate.yaml, on the newest week of all live traffic."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta

from liftgate.decide.behaviour import WEEK
from liftgate.decide.turn_checks import CheckCount, Tally
from liftgate.decide.wording import counted
from liftgate.design.contracts import UNCHECKED_SHARE_TO_WITHHOLD, Contract
from liftgate.design.production import PRODUCTION
from liftgate.tables.results import Finding, ProductionCheck

EPOCH = date(1970, 1, 1)


def production_contracts(
    contracts: Mapping[str, Contract], counts: Sequence[CheckCount], through: date
) -> Iterator[ProductionCheck]:
    """The days of `counts` are UTC days since 1970."""
    final_day = (through - EPOCH).days
    if (last := max((row.day for row in counts if row.day <= final_day), default=None)) is None:
        return
    as_of = EPOCH + timedelta(last)
    for name, contract in contracts.items():
        rows = [row for row in counts if row.contract == name and last - WEEK.days < row.day <= last]
        # A call may follow its turn by a day.
        tally = Tally.of(rows, lambda row: row.due_day <= last, lambda row: row.day < final_day)
        problem = next((row.problem for row in rows if row.problem and contract.reads_output), None)
        finding = Finding("warn", None, problem) if problem else _finding(name, contract, tally, as_of)
        yield ProductionCheck(PRODUCTION, as_of, f"contracts.{name}", **vars(finding))


def _finding(name: str, contract: Contract, tally: Tally, as_of: date) -> Finding:
    week, checked = f"in the week to {as_of}", tally.turns - tally.unchecked
    if tally.violations:
        found = f"{tally.violations:,} of {counted(checked, 'checked turn')} {week}, such as {tally.example}"
        detail = f"Production broke the {contract.severity} contract {name} in {found}."
        return Finding("warn" if contract.severity == "hard" else "pass", tally.violations / checked, detail)
    blind = tally.turns if contract.reads_tools and not tally.turns_with_tools else tally.without_calls
    if tally.is_blind or blind > UNCHECKED_SHARE_TO_WITHHOLD * tally.turns:
        found = f"The contract {name} could not be checked on {counted(blind or tally.turns, 'turn')} {week}."
        logs = " and ".join(sorted(contract.turn_logs - {"exposures"}))
        fix = f"Check that {logs} are logged with each turn's invocation_id, and priced."
        return Finding("warn", None, f"{found} {fix}")
    others = f" Another {counted(tally.unchecked, 'turn')} could not be checked." if tally.unchecked else ""
    return Finding("pass", 0, f"Production kept the contract {name} in {counted(checked, 'turn')} {week}.{others}")
