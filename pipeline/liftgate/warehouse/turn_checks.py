"""Reading the counts of live turns' contract checks."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any

from liftgate.decide.turn_checks import CheckCount
from liftgate.warehouse.engines.base import Engine


def _count(row: dict[str, Any], names: Sequence[str]) -> CheckCount:
    return CheckCount(names[row["contract_index"]], *(row[field.name] for field in fields(CheckCount)[1:]))


def by_contract_and_arm(
    rows: Iterable[dict[str, Any]], names: Sequence[str]
) -> dict[tuple[str, str], list[CheckCount]]:
    counts = defaultdict(list)
    for count in (_count(row, names) for row in rows):
        counts[count.contract, count.arm].append(count)
    return dict(counts)


def read_production_counts(engine: Engine) -> list[CheckCount]:
    if not (names := list(engine.project.settings.contracts)):
        return []
    rows = engine.rows("select *, '' as arm, utc_day as day from production_check_counts")
    return [_count(row, names) for row in rows]
