"""Hard contracts that were broken in rows which have since been forgotten, expired or deleted."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from liftgate.decide.wording import listed
from liftgate.design.contracts import PAST_VIOLATIONS, Contract
from liftgate.design.digests import digest
from liftgate.design.fields import fold
from liftgate.design.live import LiveDesign
from liftgate.design.offline import OfflineDesign
from liftgate.logs.records import Violation
from liftgate.tables.results import MetricResult


def violation(design: LiveDesign | OfflineDesign, arm: str, name: str, at_us: int, version: str | None) -> Violation:
    rules = _digest(design.contracts[name])
    place, acceptance = (fold(design.logged_as), fold(arm)), _acceptance(design)
    return Violation(datetime.now(UTC), *place, name, rules, at_us, version, is_erased=False, acceptance=acceptance)


def unrecorded(found: Iterable[Violation], history: Sequence[Violation]) -> list[Violation]:
    def key(record: Violation) -> object:
        return record.experiment, record.arm, record.rules, record.at_us, record.variant_digest, record.code_digest

    known = {key(record) for record in history if not record.is_erased}
    return list({key(record): record for record in found if key(record) not in known}.values())


def upheld(result: MetricResult, design: LiveDesign | OfflineDesign, records: Iterable[Violation]) -> MetricResult:
    """Fail an arm's row of `hard_contracts` if one of the records is of that arm, under a contract that still holds."""
    names = {_digest(contract): name for name, contract in design.contracts.items() if contract.severity == "hard"}
    place = fold(design.logged_as), fold(result.arm)
    standing = [row for row in records if (row.experiment, row.arm) == place and (row.rules in names or row.is_erased)]
    if not standing or result.verdict == "fail":
        return result
    broken = listed(sorted({names.get(row.rules, row.contract) for row in standing}))
    found = f"{result.arm} broke the hard contract {broken}, in rows that no longer count."
    if not (reason := design.accept.get(PAST_VIOLATIONS)):
        fix = f"If those rows were wrong, say so under `accept: {{{PAST_VIOLATIONS}: REASON}}`."
    elif any(row.acceptance == _acceptance(design) for row in standing):
        fix = f"The reason under {PAST_VIOLATIONS} is older than that record. If it applies too, write it anew."
    else:
        return replace(result, note=f'{result.note} {found} The design accepts {PAST_VIOLATIONS}: "{reason}"')
    return replace(result, verdict="fail", note=f"{found} {fix}")


def _acceptance(design: LiveDesign | OfflineDesign) -> str | None:
    return digest(reason) if (reason := design.accept.get(PAST_VIOLATIONS)) else None


def _digest(contract: Contract) -> str:
    return digest(contract.model_dump(exclude_defaults=True, exclude={"severity"}, mode="json"))
