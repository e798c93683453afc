"""The queries behind the tables of rows that `liftgate sql` offers. Each has the log's further columns in `further`."""

from collections.abc import Iterator

from liftgate.design.log_columns import column_key
from liftgate.ingest.readers import json_pointer
from liftgate.sql import literal
from liftgate.warehouse.working import Connection

OF_TURNS = ("model_calls", "tool_calls", "scores", "transcripts")
TABLES = ("sessions", "turns", "trials", "outcomes", *OF_TURNS)
SAID_AT = "liftgate_said_at"
"""The time of a row's turn or trial, which is not shown. A late rationale may quote that, and so expires with it."""

LOGGED_AT = "make_timestamp(rows.ts_us) as logged_at"
OWN_COLUMNS = {
    "model_calls": f"""
        rows.call_id, {LOGGED_AT}, rows.model_version, rows.logged_status as status, rows.is_ok,
        rows.known_input_tokens as input_tokens, rows.known_cached_tokens as cached_tokens,
        rows.known_cache_write_tokens as cache_write_tokens, rows.known_output_tokens as output_tokens,
        rows.reasoning_tokens, rows.service_tier, case when not rows.lacks_cost then rows.cost_usd end as cost_usd,
        rows.own_invocation_id as logged_invocation_id""",
    "tool_calls": f"""
        rows.call_id, {LOGGED_AT}, rows.tool, rows.status, rows.is_ok, rows.effect,
        rows.own_invocation_id as logged_invocation_id""",
    "outcomes": f"""
        rows.event_id, {LOGGED_AT}, rows.event, rows.value,
        case when rows.logged_user_key != rows.user_key then senders.user_id end as other_user_id,
        rows.logged_session_id""",
    "scores": f"""
        {LOGGED_AT}, rows.grader, rows.score, rows.rationale, rows.label_for, rows.rubric_digest, rows.score_id""",
    "transcripts": f"{LOGGED_AT}, rows.input, rows.output",
}
LIVE_ARMS = "(from state.published_arms where id_column = 'analysis_id')"
TRIAL_ARMS = "(from state.published_arms where id_column = 'golden_set_id')"
TRIALS = f"trials as mart join {TRIAL_ARMS} as arms on id = golden_set_id and arms.arm_index = mart.arm_index"
DAY = "coalesce(arms.start_day + mart.day, mart.started_at::date) as day"

# The first pattern that all of a further column's values match gives its type. 007 and 12e3 are not numbers.
TYPES = {
    "boolean": "(?i)true|false",
    "bigint": "-?(0|[1-9][0-9]{0,17})",
    "double": r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][-+][0-9]+)?",
}


def rows_of(table: str, *, has_trials: bool) -> str:
    """Return the query for a table's rows of every published experiment."""
    if table == "trials":
        return f"""
            select arms.experiment, arms.arm, mart.* exclude (golden_set_id, arm_index, invocation_key)
            from {TRIALS}"""
    if table in ("sessions", "turns"):
        keys = "analysis_id, arm_index" + (", invocation_key" if table == "turns" else "")
        return f"select arms.experiment, arms.arm, mart.* exclude ({keys}) replace ({DAY}) from {_live(table)}"
    live = _with_fates(table) if table in ("outcomes", "model_calls", "tool_calls") else _of_turns(table)
    return f"{live} union all by name {_of_trials(table)}" if has_trials and table in OF_TURNS else live


def _live(mart: str) -> str:
    return f"{mart} as mart join {LIVE_ARMS} as arms on id = analysis_id and arms.arm_index = mart.arm_index"


def _with_fates(log: str) -> str:
    """A row has the ids of the session, and of the turn, that it belongs to or seems to."""
    if log == "outcomes":
        ids, turn = "", "left join raw.users as senders on rows.logged_user_key = senders.user_key"
    else:
        ids = "turn_ids.invocation_id,"
        turn = """join (select invocation_key, min(invocation_id) as invocation_id from raw.exposures group by all)
            as turn_ids on rows.invocation_key = turn_ids.invocation_key"""
    return f"""
        select
            arms.experiment, arms.arm,
            case when members.unit_key = members.user_key then members.user_id else users.user_id end as user_id,
            members.user_id as unit_id, session_ids.session_id, {ids}
            coalesce(arms.start_day + sessions.day, make_timestamp(sessions.started_us)::date) as day,
            case when rows.is_counted and rows.day > analyses.last_cutoff then 'still_open' else rows.fate end as fate,
            {OWN_COLUMNS[log]}, rows.further
        from fct_{log} as rows
        join fct_sessions as sessions using (scope_id, user_key, session_key)
        join plan.analyses as analyses on rows.scope_id = analyses.scope_id
        join dim_members as members on analyses.analysis_id = members.analysis_id and rows.unit_key = members.unit_key
        join {LIVE_ARMS} as arms on arms.id = members.analysis_id and arms.arm_index = members.arm_index
        join raw.users as users on rows.user_key = users.user_key
        join (select session_key, min(session_id) as session_id from stg_exposures group by all) as session_ids
            on sessions.logged_key = session_ids.session_key
        {turn}
        where rows.fate is not null"""


def _of_turns(log: str) -> str:
    rows = "stg_scores" if log == "scores" else f"(from raw.{log} where problem is null)"
    return f"""
        select distinct
            arms.experiment, arms.arm, mart.user_id, mart.unit_id, mart.session_id, mart.invocation_id, {DAY},
            {OWN_COLUMNS[log]}, rows.further, mart.started_at as {SAID_AT}
        from {_live("turns")} join {rows} as rows using (invocation_key)"""


def _of_trials(log: str) -> str:
    if log.endswith("_calls"):
        fate = "case when copy = 'kept' then 'counted' else copy end as fate"
        select, rows = f"select {fate},", f"(from base_{log} where copy != 'replaced')"
    else:
        select, rows = "select distinct", f"(from raw.{log} where problem is null)"
    return f"""
        {select} arms.experiment, arms.arm, mart.case_id, mart.trial, mart.invocation_id,
            {OWN_COLUMNS[log]}, rows.further, mart.logged_at as {SAID_AT}
        from {TRIALS} join {rows} as rows using (invocation_key)"""


def further_columns(connection: Connection, rows: str, taken: list[str]) -> Iterator[tuple[str, str]]:
    """Yield the name and the SQL of each further column of a table of rows. Its spellings are joined."""
    found = connection.execute(f"select distinct unnest(json_keys(further)) from {rows} order by all").fetchall()
    spellings: dict[str, list[str]] = {}
    for (name,) in found:
        spellings.setdefault(column_key(name), []).append(name)
    used = {name.casefold() for name in taken}
    for key, names in spellings.items():
        pointers = map(json_pointer, names)
        text = f"coalesce({', '.join(f'json_extract_string(further, {at})' for at in pointers)})"
        tests = ", ".join(f"bool_and(regexp_full_match({text}, {literal(pattern)}))" for pattern in TYPES.values())
        as_numbers = f"count(distinct try_cast({text} as double)) between 1 and count(distinct {text}) - 1"
        *fits, would_merge = connection.execute(f"select {tests}, {as_numbers} from {rows}").fetchall()[0]
        # An id must join with the ids of other tables, and the versions 1.1 and 1.10 must stay apart.
        is_text = key.endswith("id") or would_merge
        type_ = next((name for name, fit in zip(TYPES, fits, strict=True) if fit and not is_text), "varchar")
        name = names[-1] or "column"
        while name.casefold() in used:
            name = f"logged_{name}"
        used.add(name.casefold())
        yield name, f"{text}::{type_}"
