"""What a run adds to the history of designs and decisions."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from liftgate.decide.registration import registered
from liftgate.design.online import OnlineDesign
from liftgate.design.project import Design
from liftgate.logs.records import DecisionRecord, DesignRecord
from liftgate.tables.results import Decision


def new_design_records(
    designs: Mapping[str, Design], with_estimates: Collection[str], history: Sequence[DesignRecord], now: datetime
) -> list[DesignRecord]:
    newest = {record.experiment: replace(record, recorded_at=now) for record in history}
    records = []
    for name, design in designs.items():
        records.append(
            DesignRecord(
                now,
                name,
                registered(design),
                design.amended,
                design.logged_as,
                design.salt if isinstance(design, OnlineDesign) else None,
                design.start if isinstance(design, OnlineDesign) else None,
                name in with_estimates,
            )
        )
    return [record for record in records if record != newest.get(record.experiment)]


def new_decision_records(
    decisions: Sequence[Decision], history: Sequence[DecisionRecord], now: datetime
) -> list[DecisionRecord]:
    newest = {(record.experiment, record.as_of, record.arm): record.decision for record in history}
    return [
        DecisionRecord(now, row.experiment, row.as_of, row.arm, row.decision, row.reason)
        for row in decisions
        if row.decision != newest.get((row.experiment, row.as_of, row.arm))
    ]
