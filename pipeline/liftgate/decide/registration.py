"""The check that a design was not bent to fit results already seen."""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from liftgate.decide.checks import check
from liftgate.decide.wording import listed
from liftgate.design.canary import CanaryDesign
from liftgate.design.digests import digest
from liftgate.design.fields import duration_text, fold
from liftgate.design.measures import TURN_LATENCY, one_line
from liftgate.design.metrics import Metric
from liftgate.design.offline import OfflineDesign
from liftgate.design.online import OnlineDesign
from liftgate.design.project import Design
from liftgate.design.rubrics import DEFAULT_RUBRIC
from liftgate.design.shadow import ShadowDesign
from liftgate.logs.records import DecisionRecord, DesignRecord
from liftgate.tables.results import Finding

# A shadow's pairs that ran under other values of these still count, so changing one back undoes nothing.
LASTING = {"timeout_seconds", "max_calls", "max_request_usd", "redact", "eligible", "ineligible"}
# A live design's record has these only when they are set, so that a stored record without them still matches.
OPTIONAL = ("unit", "population", "trigger", "trusted_grader", "graders", "contracts")
OPTIONAL_OFFLINE = ("must_pass", "family", "caps", "unscored", "graders")


def registered(design: Design) -> str:
    """The parts that may not change silently, in a form that ignores how they were written. History stores it."""
    parts = _offline(design) if isinstance(design, OfflineDesign) else _live(design) | _schedule(design)
    return json.dumps(parts, sort_keys=True)


def registered_parts(text: str) -> dict[str, Any]:
    parts: dict[str, Any] = json.loads(text)
    of_schedule = "warm_up" if "steps" in parts else "phases"
    return dict.fromkeys((*OPTIONAL, of_schedule) if "outcome_window" in parts else OPTIONAL_OFFLINE) | parts


def _offline(design: OfflineDesign) -> dict[str, Any]:
    keys = {"arms", "alpha", "analysis", "primary", "guardrails", "pass_score", "max_score", "min_pass_rate"}
    keys |= {"grader", "trusted_grader", "stand_ins"}
    parts = design.model_dump(include=keys, mode="json") | {"contracts": _contracts(design)}
    parts |= design.model_dump(include=set(OPTIONAL_OFFLINE) - {"graders"}, exclude_defaults=True, mode="json")
    gradings = {fold(name): design.grading_of(name) for name in (design.grader or "", *design.deciding_graders)}
    if deciding := {name: one.model_dump(exclude_none=True) for name, one in gradings.items() if one}:
        parts["graders"] = json.dumps(deciding, ensure_ascii=False, sort_keys=True)
    return parts | _shadow(design) if isinstance(design, ShadowDesign) else parts


def _contracts(design: Design) -> dict[str, Any]:
    return {name: contract.model_dump(exclude_defaults=True) for name, contract in design.contracts.items()}


def _shadow(design: ShadowDesign) -> dict[str, Any]:
    """Some of these discard the pairs so far, and with them a rejection. The rest decide how later ones turn out."""
    keys = {"start", "end", "candidate_digest", "agent", "logged_as", "timeout_seconds", "max_calls", "max_request_usd"}
    parts = design.model_dump(include=keys, mode="json")
    parts["fields"] = sorted(design.fields)
    parts["tools"] = {name: f"live {tool.live}" if tool.live else tool.effect for name, tool in design.tools.items()}
    # As digests, because these can name a user, and `forget` does not rewrite history.
    parts["redact"] = digest(sorted(design.redact)) if design.redact else None
    for key, rules in (("eligible", design.eligible), ("ineligible", design.ineligible)):
        parts[key] = {field: digest(sorted(values)) for field, values in rules.items()}
    return parts


def _schedule(design: OnlineDesign | CanaryDesign) -> dict[str, Any]:
    if isinstance(design, CanaryDesign):
        steps = [f"{step.share * 100:g}% for {step.hours:g}h" for step in design.steps]
        keys = design.model_dump(include={"salt", "variants", "min_units"})
        keys |= {"warm_up": duration_text(design.warm_up)} if design.warm_up else {}
        look_every = duration_text(design.look_every)
        return keys | {"start": design.start.isoformat(), "steps": steps, "look_every": look_every}
    first, *later = (
        [[fold(arm), round(share, 12)] for arm, share in zip(design.arms, period.shares, strict=True)]
        for period in design.periods
    )
    phases = {phase.first.isoformat(): arms for phase, arms in zip(design.phases, later, strict=True)}
    return ({"phases": phases} if phases else {}) | {
        "arms": first,
        "start": design.start.isoformat(),
        "end": design.end.isoformat(),
        "timezone": design.timezone,
        "analysis": design.analysis,
        "exclude": sorted(day.isoformat() for day in design.excluded_days),
    }


def _live(design: OnlineDesign | CanaryDesign) -> dict[str, Any]:
    given = design.model_dump(include=set(OPTIONAL) - {"graders"}, exclude_defaults=True)
    deciding = [metric for metric in design.deciding_metrics.values() if "scores" in metric.logs]
    if rubrics := sorted(
        (name, rubric.question)
        for name, rubric in design.own_rubrics.items()
        if rubric.question != DEFAULT_RUBRIC and any(fold(metric.grader or name) == name for metric in deciding)
    ):
        given["graders"] = json.dumps(dict(rubrics), ensure_ascii=False)
    return {key: _contracts(design) if key == "contracts" else one_line(text) for key, text in given.items()} | {
        "outcome_window": design.outcome_window.total_seconds(),
        "alpha": design.alpha,
        "primary": {design.primary: _definition(design.metrics[design.primary])} if design.primary else None,
        "guardrails": {
            name: _definition(design.metrics[name]) | {"relative": limit.relative, "absolute": limit.absolute}
            for name, limit in design.guardrails.items()
        },
    }


def _definition(metric: Metric) -> dict[str, Any]:
    is_shorthand = metric.values == TURN_LATENCY if metric.quantile else all(part.is_shorthand for part in metric.sums)
    if not is_shorthand:
        return {"definition": metric.definition, "better": metric.better}
    sums = [[part.kind, *part.events] for part in metric.sums]
    cap = {"cap": metric.cap.model_dump(exclude_none=True)} if metric.cap else {}
    return {"sums": sums, "quantile": metric.quantile, "better": metric.better} | cap


@check("design_changed")
def _as_found(changed: Finding) -> Finding:
    """A change concerns every day's rows, so it is worked out once for them all."""
    return changed


def design_changed(
    name: str,
    design: Design,
    history: Sequence[DesignRecord],
    setting_changes: Sequence[str] = (),
    decisions: Sequence[DecisionRecord] = (),
) -> Finding:
    """`history` and `decisions` are those of all experiments, oldest first."""
    lineage = _lineage(name, design, history)
    names = {record.experiment for record in lineage}
    found = _registered_parts_changed(design, lineage, [row for row in decisions if row.experiment in names])
    if found.status != "pass" and (earlier := followed(name, design, history)):
        found = replace(found, detail=f"It reads rows whose results were published as {earlier}. {found.detail}")
    if late := late_metrics(name, design, history):
        setting_changes = [*setting_changes, f"{listed(late)} joined the metrics, and can only suggest a new test"]
    if not setting_changes:
        return found
    detail = f"After results were seen, {'; '.join(setting_changes)}."
    if found.status == "pass":
        return Finding("warn", None, detail)
    return Finding(found.status, None, f"{found.detail} {detail}")


def followed(name: str, design: Design, history: Sequence[DesignRecord]) -> str | None:
    """Return the experiment that had results on a design's rows before the design was first seen, if any had."""
    if records := [record for record in history if record.experiment == name]:
        return records[0].follows
    parts = registered_parts(registered(design))
    newest = {record.experiment: record for record in history if record.had_estimates}
    return next((other for other, record in newest.items() if _shares_rows(design, parts, record)), None)


def _shares_rows(design: Design, parts: dict[str, Any], record: DesignRecord) -> bool:
    """Designs may have one name in the logs, and yet days of their own."""
    theirs = registered_parts(record.registered)
    if fold(record.logged_as) != fold(design.logged_as) or design.kind == "canary" or "steps" in theirs:
        return False
    if ("outcome_window" in parts, "end" in parts) != ("outcome_window" in theirs, "end" in theirs):
        return False
    if "end" not in parts:
        return bool(set(map(fold, parts["arms"][-1:])) & set(map(fold, theirs["arms"])))
    return bool(parts["start"] <= theirs["end"] and theirs["start"] <= parts["end"])


def _lineage(name: str, design: Design, history: Sequence[DesignRecord]) -> list[DesignRecord]:
    """Return a design's records, after those that the design which it follows had by then."""
    places = [at for at, record in enumerate(history) if record.experiment == name]
    earlier = followed(name, design, history)
    before = history[: places[0]] if places else history
    inherited = [record for record in before if record.experiment == earlier and record.had_estimates][-1:]
    return [*inherited, *(history[at] for at in places)]


def late_metrics(name: str, design: Design, history: Sequence[DesignRecord]) -> list[str]:
    """Return the secondary metrics that a live design did not have when its results were first seen."""
    lists = (record.metrics for record in _lineage(name, design, history) if record.had_estimates and record.metrics)
    if (first := next(lists, None)) is None:
        return []
    return [
        metric for metric in design.metrics if design.role(metric) == "secondary" and metric not in json.loads(first)
    ]


def _phases_seen(parts: dict[str, Any], decisions: Sequence[DecisionRecord], at: datetime | None) -> dict[str, Any]:
    """Return the phases that had begun by the last day that was published before that time."""
    seen = max((row.as_of.isoformat() for row in decisions if at is None or row.recorded_at < at), default="9")
    return {first: arms for first, arms in (parts.get("phases") or {}).items() if first <= seen}


def _registered_parts_changed(
    design: Design, history: Sequence[DesignRecord], decisions: Sequence[DecisionRecord]
) -> Finding:
    versions: list[tuple[str, str, datetime | None]] = [
        (record.registered, record.amended, record.recorded_at) for record in history if record.had_estimates
    ]
    versions.append((registered(design), design.amended, None))
    accepted = registered_parts(versions[0][0])
    spent_reasons = {""}
    amendments = []
    unexplained: list[str] = []
    for text, reason, at in versions:
        parts = registered_parts(text)
        # A part that an earlier release did not record counts from its first record.
        accepted = parts | accepted
        if "phases" in parts and _phases_seen(parts, decisions, at) == _phases_seen(accepted, decisions, at):
            accepted["phases"] = parts["phases"]
        lasting = LASTING.intersection(unexplained)
        unexplained = [name for name, value in accepted.items() if parts.get(name) != value or name in lasting]
        if unexplained and reason not in spent_reasons:
            amendments.append(f'{listed(unexplained)} changed after results were seen: "{reason}"')
            accepted, unexplained = parts, []
        spent_reasons.add(reason)
    if unexplained and design.kind == "offline":
        # A golden set is worked on for months, so a change is shown but holds nothing.
        found = f"The design's {listed(unexplained)} changed after results were seen"
        return Finding("warn", None, f"{found}; `amended` can say why.")
    if unexplained:
        fix = "Change it back, or say why in a new `amended: REASON`."
        if LASTING.intersection(unexplained):
            fix = "Pairs that ran since then count too, so say why in a new `amended: REASON`."
        elif design.kind in ("online", "canary") and {"primary", "guardrails"} & set(unexplained):
            fix = f"That includes how a deciding metric is defined. {fix}"
        return Finding("hold", None, f"The design's {listed(unexplained)} changed after results were published. {fix}")
    if amendments:
        return Finding("warn", None, f"The design's {'; its '.join(amendments)}.")
    return Finding("pass", None, "The design has not changed since its first estimates.")
