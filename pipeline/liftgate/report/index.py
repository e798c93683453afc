"""The index: what needs a person first, then what is running, then what has finished."""

from dataclasses import dataclass
from datetime import date, timedelta

from liftgate.decide.checks import warnings_of
from liftgate.report.figures import what_decided
from liftgate.report.filters import Facets
from liftgate.report.findings import flags, headline, parts_of
from liftgate.tables.results import Decision, HealthCheck
from liftgate.warehouse.publishing.reader import Latest
from liftgate.warehouse.result_tables import ExperimentRow

ACTION, RUNNING, FINISHED = GROUPS = ("Needs action", "Running", "Finished")
RECENT = timedelta(14)
GRAVEST_FIRST = ("no decision", "invalid", "reject", "held", "ship", "collecting", "inconclusive")
KINDS = {"online": "A/B test", "offline": "golden set"}


@dataclass(frozen=True)
class Entry:
    experiment: str
    arm: str
    decision: str
    tone: str
    flags: str
    parts: list[tuple[str, str]]
    warnings: list[str]
    aside: str
    facets: Facets


def groups(experiments: list[ExperimentRow], latest: Latest) -> dict[str, list[Entry]]:
    newest = max((row.as_of for row in latest.decisions), default=date.max)
    found: dict[str, list[Entry]] = {group: [] for group in GROUPS}
    for experiment in experiments:
        checks = [check for check in latest.checks if check.experiment == experiment.experiment]
        rows = [row for row in latest.decisions if row.experiment == experiment.experiment and not experiment.problem]
        for row in rows:
            found[_group(experiment, row, latest, newest)].append(_entry(experiment, row, checks, flags(latest, row)))
        if not rows:
            found[ACTION if experiment.problem else RUNNING].append(_entry(experiment, None, [], ""))
    found[ACTION].sort(key=lambda entry: GRAVEST_FIRST.index(entry.decision))
    return {group: entries for group, entries in found.items() if entries}


def _group(experiment: ExperimentRow, row: Decision, latest: Latest, newest: date) -> str:
    """A decision needs action until its test is stopped or archived, or is two weeks older than the newest."""
    is_blocked = latest.is_blocked(row)
    if row.decision == "collecting":
        # A contract may be unchecked only because its turns are still open.
        checks = (check for check in latest.checks if check.experiment == row.experiment)
        is_blocked = any(
            check.is_blocking or (check.check_name, check.status) == ("early_harm", "warn") for check in checks
        )
        # A stopped test gets rows only until its sessions have had their windows.
        is_over = bool(experiment.stopped) and row.as_of < newest
    else:
        is_over = bool(experiment.stopped) or newest - row.as_of > RECENT
    if experiment.archived or is_over:
        return FINISHED
    if row.decision in ("collecting", "inconclusive") and not is_blocked:
        return RUNNING if row.decision == "collecting" else FINISHED
    return ACTION


def _entry(experiment: ExperimentRow, row: Decision | None, checks: list[HealthCheck], flagged: str) -> Entry:
    kind, tags = KINDS.get(experiment.kind or "", experiment.kind), experiment.tag_list
    facets = [(name, value) for name, value in (("Kind", kind), ("Owner", experiment.owner)) if value]
    facets += [("Tag", tag) for tag in tags]
    lead = filter(None, [what_decided(row, checks)] if row else [])
    aside = " · ".join([*lead, *(value for _, value in facets), *([f"as of {row.as_of}"] if row else [])])
    if not row:
        tone, reason = "warn" if experiment.problem else "collecting", experiment.problem or "It has no results yet."
        return Entry(experiment.experiment, "", "no decision", tone, "", [("", reason)], [], aside, facets)
    word = headline(row, checks)
    return Entry(
        row.experiment, row.arm, word, word, flagged, parts_of(row), warnings_of(checks, row.reason), aside, facets
    )
