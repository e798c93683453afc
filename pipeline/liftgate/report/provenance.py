"""What a result rests on: the models that ran, and the design with its changes."""

import json
from collections import defaultdict
from datetime import timedelta
from itertools import pairwise
from typing import Any

from liftgate.decide.registration import registered_parts
from liftgate.decide.setting_changes import describe, is_changed
from liftgate.decide.wording import percent
from liftgate.design.fields import duration_text
from liftgate.logs.records import DecisionRecord, DesignRecord, SettingRecord
from liftgate.report.figures import Rows
from liftgate.tables.details import ModelVersion
from liftgate.warehouse.publishing.reader import ExperimentTables
from liftgate.warehouse.result_tables import ExperimentRow


def model_rows(tables: ExperimentTables) -> Rows:
    arms: dict[str, dict[str, list[ModelVersion]]] = defaultdict(lambda: defaultdict(list))
    for row in tables.all(ModelVersion):
        arms[row.arm][row.model_version or "(none logged)"].append(row)
    lines: Rows = []
    for arm, versions in arms.items():
        calls = {version: sum(row.calls for row in rows) for version, rows in versions.items()}
        for version, rows in versions.items():
            share = percent(calls[version] / sum(calls.values()))
            lines.append((arm, version, f"{calls[version]:,} ({share})", f"{rows[0].day} to {rows[-1].day}"))
    return lines


def design_rows(tables: ExperimentTables) -> Rows:
    """The metrics have a table of their own."""
    parts = json.loads(tables.experiment.registered or "{}")
    keys = dict.fromkeys(["arms", "start", "end", "timezone", "outcome_window", *parts])
    return [(key, _spell(key, parts[key])) for key in keys if parts.get(key) and key not in ("primary", "guardrails")]


def change_rows(tables: ExperimentTables) -> Rows:
    return sorted([*_design_changes(tables), *_setting_changes(tables)], key=lambda row: row[0].partition(",")[0])


def _setting_changes(tables: ExperimentTables) -> Rows:
    newest: dict[str, SettingRecord] = {}
    lines: Rows = []
    for row in tables.all(SettingRecord):
        if (before := newest.get(row.key)) and is_changed(before, row.value):
            when = f"{row.recorded_at:%Y-%m-%d}, {'after' if before.had_estimates else 'before'} results"
            lines.append((when, describe(before, row.value), ""))
        newest[row.key] = row
    return lines


def _design_changes(tables: ExperimentTables) -> Rows:
    lines: Rows = []
    has_estimates = False
    for before, after in pairwise(tables.all(DesignRecord)):
        has_estimates |= before.had_estimates
        when = f"{after.recorded_at:%Y-%m-%d}, {'after' if has_estimates else 'before'} results"
        was, now = registered_parts(before.registered), registered_parts(after.registered)
        changes = [
            f"{key}: from {_spell(key, was.get(key))} to {_spell(key, now[key])}"
            for key in now
            if now[key] != was.get(key, now[key])
        ]
        if changes or after.amended != before.amended:
            lines.append((when, "; ".join(changes) or "the reason", after.amended or "none given"))
    return lines


def revision_rows(tables: ExperimentTables) -> Rows:
    """Decisions that late logs or a new design overturned."""
    said: dict[tuple[object, str], str] = {}
    lines: Rows = []
    for row in tables.all(DecisionRecord):
        if before := said.get((row.as_of, row.arm)):
            lines.append((f"{row.recorded_at:%Y-%m-%d}", str(row.as_of), row.arm, f"from {before} to {row.decision}"))
        said[row.as_of, row.arm] = row.decision
    return lines


def _spell(key: str, value: Any) -> str:
    if key == "outcome_window" and value:
        return duration_text(timedelta(seconds=value))
    if key == "phases" and value:
        return "; ".join(f"from {first}, {_spell('arms', arms)}" for first, arms in value.items())
    if key == "arms" and value and isinstance(value[0], list):
        return ", ".join(f"{arm} {share * 100:.4g}%" for arm, share in value)
    if isinstance(value, dict):
        return ", ".join(f"{name} ({_spell(name, part)})" for name, part in value.items() if part is not None) or "none"
    if isinstance(value, list):
        return ", ".join(_spell("", item) for item in value) or "none"
    return "none" if value is None else str(value)


def byline(experiment: ExperimentRow) -> str:
    owner = [f"Owner: {experiment.owner}."] if experiment.owner else []
    return " ".join([*owner, *([f"Tags: {', '.join(experiment.tag_list)}."] if experiment.tag_list else [])])
