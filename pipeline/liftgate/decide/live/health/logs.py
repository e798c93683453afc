"""Checks on whether the logs that a decision reads can be read, and join the exposures."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice

from liftgate.decide.checks import check, gravest
from liftgate.decide.live.evidence import Look
from liftgate.decide.live.joins import unjoined
from liftgate.decide.live.what_if import hold_or_warn, while_curable
from liftgate.decide.statuses import misread_successes, misread_tool_errors
from liftgate.decide.wording import listed, percent
from liftgate.design import statuses
from liftgate.design.check_ratios import is_matched_by_spelling
from liftgate.design.checks import LIVE, ONLINE
from liftgate.design.expressions import Expression
from liftgate.design.fields import choices, fold
from liftgate.design.measures import UNANSWERED_TURN
from liftgate.design.metrics import Metric
from liftgate.tables.results import Finding

UNUSABLE_SHARE_TO_FAIL = 0.01
UNMATCHED_SHARE, FEWEST_UNMATCHED, ALIKE = 0.2, 20, 0.9


@check("join_rate", ONLINE)
def join_rate(look: Look) -> Finding:
    design = look.design
    # Scores are written later, so a test is not invalid for having none yet.
    if faults := {log: fault for log in design.needed_logs if log != "scores" and (fault := unjoined(look, log))}:
        # Until a window has closed, the rows so far may all be of sessions from before the test.
        may_join_yet = look.cutoff < 0 and faults.keys() <= look.evidence.logs_present
        return Finding("hold" if may_join_yet else "fail", None, " ".join(faults.values()))
    if doubts := [*islice(_unknown_names(look), 1), *_unmatched_assignments(look)]:
        return gravest(doubts)
    if valueless := list(_valueless_sums(look)):
        return Finding("warn", None, f"Values add up to 0 for {listed(valueless)}. Check that `value` is logged there.")
    if design.trigger and look.leading.overall.users(0) and not any(map(look.leading.users, range(len(design.arms)))):
        return Finding("warn", None, "No exposure meets the `trigger`. Check its spelling and its capitals.")
    if mixed := [name for name, metric in design.metrics.items() if _divides_unrelated_sessions(metric)]:
        found = (
            f"{listed(mixed)} counts sessions in its numerator that need not be in its denominator, so it can exceed 1."
        )
        return Finding("warn", None, f"{found} For a share of some sessions, divide by `sessions` and add `among`.")
    return Finding("pass", None, f"The needed logs ({listed(design.needed_logs)}) are there, and their ids match.")


def _unmatched_assignments(look: Look) -> Iterator[Finding]:
    """Such faults take turns from both arms alike, so no comparison of the arms shows them."""
    users, late = Counter[tuple[bool, bool]](), 0
    for row in look.evidence.assigned_users:
        has_turn, is_assigned = (day is not None and day <= look.day for day in (row.turn_day, row.assigned_day))
        users[has_turn, is_assigned] += row.users
        late += row.late_users if is_assigned else 0
    matched, unassigned, idle = users[True, True], users[True, False], users[False, True]
    if late >= FEWEST_UNMATCHED and late > UNMATCHED_SHARE * matched:
        yield Finding(
            hold_or_warn(look),
            None,
            f"{late:,} of {matched:,} users were first assigned just after a turn had ended, so that turn is left out. "
            "Check that `ts` in the assignments log is when the flag was read, and not when the row was exported. "
            "If those turns did come before the flag, say so under `accept: {join_rate: REASON}`.",
        )
    # A flag that is read elsewhere too leaves users without a turn, and a partial rollout leaves some unassigned.
    # Only ids that are spelled apart leave about as many of each.
    fewer, more = sorted((unassigned, idle))
    if fewer >= max(FEWEST_UNMATCHED, UNMATCHED_SHARE * matched):
        yield Finding(
            hold_or_warn(look) if fewer >= ALIKE * more else "warn",
            None,
            f"{idle:,} assigned users have no turn, and {unassigned:,} users with turns have no assignment. The result "
            f"is of the {matched:,} who have both. Check that both logs spell every `user_id` alike. "
            "If they are different people, say so under `accept: {join_rate: REASON}`.",
        )


def _unknown_names(look: Look) -> Iterator[Finding]:
    """A criterion that names what the logs have never had would pass whatever happened."""
    design, events = look.design, look.logged_names("outcomes")
    way_out = "If it is right as it is, say so under `accept: {join_rate: REASON}`."
    for found in (*_misspelt_tools(look), *filter(None, _misread_statuses(look))):
        yield Finding(hold_or_warn(look), None, f"{found} {way_out}")
    for name in sorted(design.metrics, key=lambda name: name not in design.deciding_metrics):
        metric, window = design.metrics[name], look.of(name)
        if window.users(0) and (unseen := sorted(metric.events - events - {UNANSWERED_TURN})):
            found = f"{name} names {listed(unseen)}, which the outcomes log has never had."
            found += f" {choices(unseen[0], sorted(events))}" if events else ""
        elif _matches_nothing(window, name):
            found = f"No row has met a `where` of {name}. Check its spelling and its capitals."
        else:
            continue
        if name in design.deciding_metrics:
            yield Finding(hold_or_warn(look), None, f"{found} {way_out}")
        else:
            yield Finding("warn", None, found)


def _misspelt_tools(look: Look) -> Iterator[str]:
    """A forbidden tool should never have been called, so only a near miss is a sign."""
    logged = set(map(fold, look.logged_names("tool_calls")))
    for name, contract in look.design.contracts_of("hard").items():
        for tool in {*map(fold, contract.forbids)} - logged:
            # Such as deleteAccount, or mcp__crm__delete_account.
            for other in (other for other in sorted(logged) if _bare(other) == _bare(tool)):
                yield f"The contract {name} forbids {tool}, which no call names, but some name {other}. List that too."


def _misread_statuses(look: Look) -> Iterator[str | None]:
    design = look.design
    if readers := listed(name for name, metric in design.deciding_metrics.items() if _counts_tool_errors(metric)):
        lacking = {row.name for row in look.evidence.form_counts if row.name == statuses.NO_STATUS}
        yield misread_tool_errors(look.logged_names(statuses.names_of("tool_calls")) | lacking, readers)
    if "model_calls" in design.needed_logs:
        yield misread_successes("model_calls", look.logged_names(statuses.names_of("model_calls")))


def _counts_tool_errors(metric: Metric) -> bool:
    return any(
        "tool_errors" in part.columns
        or (part.source == "tool_calls" and part.where and statuses.OK in Expression(part.where).literals_of("status"))
        for part in metric.measures
    )


def _bare(tool: str) -> str:
    return re.sub(r"[\W_]", "", re.split("[.:/]|__", tool)[-1])


def _matches_nothing(look: Look, name: str) -> bool:
    design = look.design
    metric, index = design.metrics[name], look.design.metric_index(name)
    if not look.users(0) or not any(map(is_matched_by_spelling, metric.written.values())):
        return False
    arms = range(len(design.arms))
    if metric.quantile:
        return not any(look.quantile(index, arm) for arm in arms)
    # The third mean is that of the numerator's history.
    return not any((moments := look.moments(index, arm)) and (moments.numerator or moments.mean[2]) for arm in arms)


def _divides_unrelated_sessions(metric: Metric) -> bool:
    kinds = [part.kind for part in metric.sums]
    if kinds not in (["sessions_with"] * 2, ["sessions_without", "sessions_with"]):
        return False
    return kinds[0] != kinds[1] or not set(metric.sums[0].events) <= set(metric.sums[1].events)


def _valueless_sums(look: Look) -> Iterator[str]:
    for index, (name, metric) in enumerate(look.design.metrics.items()):
        if metric.numerator and metric.numerator.value == "value":
            for arm_index, arm in enumerate(look.design.arms):
                if (moments := look.of(name).moments(index, arm_index)) and not moments.numerator:
                    yield f"{name} in {arm}"


@check("rejected_rows", LIVE)
def rejected_rows(look: Look) -> Finding:
    shares = {}
    for log in look.design.deciding_logs:
        rows = [row for day, row in look.log_days[log].items() if day >= 0]
        rows += [row for row in look.evidence.log_days if row.log == log and row.day is None]
        if unusable := sum(row.unusable_rows for row in rows):
            shares[log] = unusable / sum(row.delivered_rows for row in rows)
    return while_curable(look, unusable_rows(shares), UNUSABLE_SHARE_TO_FAIL)


def unusable_rows(shares: Mapping[str, float]) -> Finding:
    """From each needed log's share of them, where it has any."""
    if not shares:
        return Finding("pass", 0.0, "Every row of the needed logs in the period is usable.")
    # Rounded, so that exactly 1% does not tip over by the last bit.
    worst = round(max(shares.values()), 12)
    found = listed(f"{percent(share)} of {log}" for log, share in shares.items())
    detail = (
        f"Rows are unusable: {found}. The table data_quality has the files and the reasons. Fix them and run again."
    )
    return Finding("fail" if worst > UNUSABLE_SHARE_TO_FAIL else "warn", worst, detail)
