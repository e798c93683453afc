"""What a run adds to the history of designs, settings and decisions."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from liftgate.decide.registration import followed, registered
from liftgate.decide.setting_changes import first_records, new_records
from liftgate.design.live import LiveDesign
from liftgate.design.online import OnlineDesign
from liftgate.design.project import Design
from liftgate.design.settings import Settings
from liftgate.logs.records import DecisionRecord, DesignRecord, SettingRecord
from liftgate.tables.details import UsedPrice
from liftgate.tables.results import Decision
from liftgate.tables.unit_ids import without_unit_ids


def new_design_records(
    designs: Mapping[str, Design], with_estimates: Collection[str], history: Sequence[DesignRecord], now: datetime
) -> list[DesignRecord]:
    newest = {record.experiment: replace(record, recorded_at=now) for record in history}
    records = [
        DesignRecord(
            now,
            name,
            registered(design),
            design.amended,
            design.logged_as,
            design.salt if isinstance(design, OnlineDesign) else None,
            design.start if isinstance(design, OnlineDesign) else None,
            name in with_estimates,
            json.dumps(sorted(design.metrics), ensure_ascii=False) if isinstance(design, LiveDesign) else None,
            followed(name, design, history),
        )
        for name, design in designs.items()
    ]
    return [record for record in records if record != newest.get(record.experiment)]


def new_setting_records(
    designs: Mapping[str, Design],
    settings: Settings,
    used: Sequence[UsedPrice],
    with_estimates: Collection[str],
    history: Sequence[SettingRecord],
    design_history: Sequence[DesignRecord],
    now: datetime,
) -> list[SettingRecord]:
    records = []
    for name, design in designs.items():
        if not (earlier := [record for record in history if record.experiment == name]):
            records += (earlier := first_records(name, design, design_history, now))
        prices = [row for row in used if row.experiment == name]
        records += new_records(name, design, settings, prices, earlier, now, has_estimates=name in with_estimates)
    return records


def new_decision_records(
    decisions: Sequence[Decision], history: Sequence[DecisionRecord], now: datetime
) -> list[DecisionRecord]:
    newest = {(record.experiment, record.as_of, record.arm): record.decision for record in history}
    return [
        DecisionRecord(now, row.experiment, row.as_of, row.arm, row.decision, without_unit_ids(row.reason))
        for row in decisions
        if row.decision != newest.get((row.experiment, row.as_of, row.arm))
    ]
