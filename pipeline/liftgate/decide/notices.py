"""Which changes in the newest results people have not been told of."""

from collections.abc import Sequence
from datetime import datetime

from liftgate.decide.checks import warnings_of
from liftgate.logs.canaries import CanaryEvent
from liftgate.logs.records import NoticeRecord
from liftgate.tables.results import Decision, HealthCheck, ProductionCheck
from liftgate.tables.unit_ids import without_unit_ids

UNDECIDED = "collecting"
HEALTHY = "clear"


def _state(check: HealthCheck) -> str:
    if isinstance(check, ProductionCheck) and check.since:
        return f"{check.status} since {check.since}"
    is_urgent = isinstance(check, ProductionCheck) or check.check_name == "early_harm"
    return check.status if check.is_blocking or (is_urgent and check.status == "warn") else HEALTHY


def _said(row: Decision, checks: Sequence[HealthCheck]) -> str:
    warnings = warnings_of((check for check in checks if check.experiment == row.experiment), row.reason)
    return "\nWarning. ".join([row.reason, *warnings])


def due_notices(
    decisions: Sequence[Decision],
    checks: Sequence[HealthCheck],
    sent: Sequence[NoticeRecord],
    now: datetime,
    events: Sequence[CanaryEvent] = (),
) -> list[NoticeRecord]:
    """Compares with what was last sent, not last published, so that a notice that failed is still due."""
    told = {(record.experiment, record.subject): record.state for record in sent}
    stopped = {event.experiment for event in events if event.event == "stop"}
    states = [(row.experiment, f"arm {row.arm}", row.decision, UNDECIDED, _said(row, checks)) for row in decisions]
    states += [
        (row.experiment, f"check {row.check_name}", _state(row), HEALTHY, row.detail)
        for row in checks
        if row.experiment not in stopped
    ]
    # A rollback and a ship are told as decisions.
    notices = [
        NoticeRecord(now, event.experiment, subject, event.event, f"{event.experiment}: {event.event}. {event.detail}")
        for event in events
        if event.event not in ("rollback", "ship")
        and (event.experiment, subject := f"event {event.recorded_at} {event.event}") not in told
    ]
    for experiment, subject, state, at_first, detail in states:
        if state != (before := told.get((experiment, subject), at_first)):
            text = f"{experiment}, {subject}: {state}, changed from {before}. {without_unit_ids(detail)}"
            notices.append(NoticeRecord(now, experiment, subject, state, text))
    return notices
