"""The settings and prices that a result rests on, and how they changed after it was seen.

They are the way out of other holds, so changing one holds nothing. It is recorded, and `design_changed` warns of it.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from liftgate.decide.cost_notes import NO_MODEL
from liftgate.design.calendar import ONE_DAY
from liftgate.design.fields import duration_text
from liftgate.design.live import LiveDesign
from liftgate.design.prices import ANY_MODEL, Band, Price, as_json, from_json, prices_of
from liftgate.design.project import Design
from liftgate.design.settings import OUTCOME_KEYS, RECORDED_KEYS, Settings
from liftgate.logs.records import DesignRecord, SettingRecord
from liftgate.tables.details import UsedPrice

PRICES, ACCEPT, UNSET = "prices.", "accept", "none"
TRIAL_LOGS = ("trials", "scores", "model_calls", "tool_calls")


def setting_changes(design: Design, settings: Settings, history: Sequence[SettingRecord]) -> list[str]:
    """How today's values differ from those under which results were first seen. `history` is this experiment's."""
    seen: dict[str, SettingRecord] = {}
    for record in history:
        if record.had_estimates and not (record.key in seen and is_changed(seen[record.key], record.value)):
            seen[record.key] = record
    today = _values(design, settings) | _prices(settings, history)
    # The decision quotes what the design accepts.
    changed = [key for key, was in seen.items() if key != ACCEPT and is_changed(was, today.get(key, was.value))]
    return [describe(seen[key], today[key]) for key in changed]


def is_changed(was: SettingRecord, value: str) -> bool:
    """A price has changed only if calls that had one would now pay another."""
    if value == was.value or not (was.first_day and was.last_day):
        return value != was.value
    old, new = from_json(was.value), from_json(value)
    used = Band(was.first_day, was.last_day + ONE_DAY, 0, (was.most_input_tokens or 0) + 1)
    return not old or any(part.rates(old) not in (None, part.rates(new)) for part in used.split([*old, *new]))


def describe(was: SettingRecord, value: str) -> str:
    if not was.key.startswith(PRICES):
        return f"{was.key} changed from {was.value} to {value}"
    model = was.key.removeprefix(PRICES)
    old, new = (" and ".join(map(_price_text, from_json(text))) or UNSET for text in (was.value, value))
    return f"the price of {NO_MODEL if model == ANY_MODEL else model} changed from {old} to {new}"


def _price_text(price: Price) -> str:
    written = price.model_dump(exclude_defaults=True, by_alias=True)
    parts = (
        f"{key}: {value:.12g}" if isinstance(value, float) else f"{key}: {value}" for key, value in written.items()
    )
    return f"{{{', '.join(parts)}}}"


def first_records(name: str, design: Design, history: Sequence[DesignRecord], now: datetime) -> list[SettingRecord]:
    """For an experiment with no setting on record. If it had results, they came before these settings existed."""
    if not any(record.experiment == name and record.had_estimates for record in history):
        return []
    if isinstance(design, LiveDesign):
        design = design.model_copy(update={"session_gap": None, "accept": {}})
    return [SettingRecord(now, name, *one, had_estimates=True) for one in _values(design, Settings()).items()]


def new_records(
    name: str,
    design: Design,
    settings: Settings,
    used: Sequence[UsedPrice],
    history: Sequence[SettingRecord],
    now: datetime,
    *,
    has_estimates: bool,
) -> Iterator[SettingRecord]:
    """One for each key whose newest record is out of date. `used` and `history` are this experiment's."""
    newest = {record.key: replace(record, recorded_at=now) for record in history}
    had_estimates = has_estimates or any(record.had_estimates for record in history)
    records = {
        key: SettingRecord(now, name, key, text, had_estimates) for key, text in _values(design, settings).items()
    }
    # A model stays on record when its price is removed, so that a price cannot be changed in two steps.
    for key, text in _prices(settings, history).items():
        records[key] = replace(newest[key], value=text, had_estimates=had_estimates)
    for price in used:
        key, text = (
            PRICES + (price.model_version or ANY_MODEL),
            as_json(prices_of(settings.prices, price.model_version)),
        )
        records[key] = SettingRecord(
            now, name, key, text, had_estimates, price.first_day, price.last_day, price.most_input_tokens
        )
    return (record for key, record in records.items() if record != newest.get(key))


def _prices(settings: Settings, history: Sequence[SettingRecord]) -> dict[str, str]:
    """Today's prices of the models on record."""
    keys = dict.fromkeys(record.key for record in history if record.key.startswith(PRICES))
    return {key: as_json(prices_of(settings.prices, key.removeprefix(PRICES))) for key in keys}


def _values(design: Design, settings: Settings) -> dict[str, str]:
    values: dict[str, object] = {}
    logs: Sequence[str] = TRIAL_LOGS
    if isinstance(design, LiveDesign):
        values = {"session_gap": design.session_gap, ACCEPT: design.accept}
        if design.own_rubrics and (judge := design.judge or settings.judge):
            values["judge.model"] = judge.model
        # The health checks read the model calls, whatever the metrics do.
        logs = sorted({"model_calls", *design.read_logs, *design.contract_logs("hard"), *design.contract_logs("soft")})
    for log in logs:
        keys = RECORDED_KEYS if log == "outcomes" else RECORDED_KEYS - OUTCOME_KEYS
        values |= {f"logs.{log}.{key}": value for key, value in settings.of_log(log) if key in keys}
    return {key: _text(value) for key, value in values.items()}


def _text(value: object) -> str:
    if not value:
        return UNSET
    if isinstance(value, Mapping):
        return json.dumps({name: _text(part) for name, part in sorted(value.items())}, ensure_ascii=False)
    return duration_text(value) if isinstance(value, timedelta) else str(value)
