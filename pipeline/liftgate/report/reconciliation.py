"""What became of the rows in the files, as a short table for each log."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass

from liftgate.report.figures import Rows
from liftgate.tables.details import RowFate, TestedArm
from liftgate.tables.fates import FATES
from liftgate.warehouse.publishing.reader import ExperimentTables


@dataclass(frozen=True)
class Reconciliation:
    title: str
    header: list[str]
    rows: Rows


def reconciliations(tables: ExperimentTables) -> list[Reconciliation]:
    arms = [row.arm for row in tables.all(TestedArm)]
    logs: dict[str, dict[str, Counter[str | None]]] = defaultdict(lambda: defaultdict(Counter))
    causes: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for row in tables.all(RowFate):
        logs[row.log][row.fate][row.arm] += row.row_count
        causes[row.log][row.fate].update(json.loads(row.causes or "{}"))
    return [_reconciliation(log, fates, causes[log], arms) for log, fates in logs.items()]


def _reconciliation(
    log: str, fates: dict[str, Counter[str | None]], causes: dict[str, Counter[str]], arms: list[str]
) -> Reconciliation:
    def why(fate: str) -> str:
        commonest = causes[fate].most_common()
        return " ".join(f"For {count:,}, {cause.rstrip('.')}." for cause, count in commonest) or FATES[fate]

    totals = Counter({fate: by_arm.total() for fate, by_arm in fates.items()})
    return Reconciliation(
        f"{log}: {totals.total():,} rows, of which {totals['counted']:,} count",
        ["Fate", *arms, "No arm", "Why"],
        [(fate, *(f"{by_arm[arm]:,}" for arm in (*arms, None)), why(fate)) for fate, by_arm in fates.items()],
    )
