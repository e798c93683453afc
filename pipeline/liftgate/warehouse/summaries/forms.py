"""The form of each arm's logs: which names its rows have, which of them are echoes, and in which hours they came."""

import pyarrow as pa

from liftgate.design.measures import UNANSWERED_TURN
from liftgate.design.statuses import NO_STATUS
from liftgate.warehouse.summaries.looks import Looks

ECHO_US = 600 * 10**6
# Keys are hashes of 63 bits, so this takes one turn in eight. Sorting every model call would double a run's work.
SAMPLED_KEYS = 2**60
SESSION = "analysis_id, user_key, session_key"


def counts(looks: Looks) -> dict[str, list[pa.Table]]:
    """Ask only about the logs that a deciding metric reads."""
    analysis, sql = looks.compiler.analysis, looks.compiler.sql
    measures = [part for index, *parts in analysis.ratios if index in analysis.deciding for part in parts]
    measures += [values for index, _, values in analysis.quantiles if index in analysis.deciding]
    if not measures or analysis.scope.role != "test":
        return {}
    logs = {log for measure in measures for log in measure.logs}
    logs |= {"tool_calls" for contract in analysis.scope.contracts.values() if "tool_calls" in contract.turn_logs}
    events = sorted({event for measure in measures for event in measure.events} - {UNANSWERED_TURN})
    is_deciding = f"name in ({', '.join(sql.text(event).sql for event in events)})" if events else "true"

    def counted(facts: str, columns: str, condition: str = "true") -> str:
        return f"""(
            select analysis_id, facts.day, arm_index, unit_key, facts.user_key, session_key, {columns}
            from {facts} as facts join plan.analyses using (scope_id)
            join (select analysis_id, unit_key, arm_index from dim_members) as members using (analysis_id, unit_key)
            where is_counted and arm_index is not null and {condition}
                and facts.day >= 0 and {looks.stale.includes("analysis_id", "facts.day")}
        ) as counted"""

    forms, hours = [], [("exposures", counted("fct_sessions", "'' as name, started_us as ts_us"))]
    if "outcomes" in logs:
        outcomes = counted("fct_outcomes", "event as name, value, ts_us")
        before = f"lag(ts_us) over (partition by {SESSION}, name, value order by ts_us)"
        beside = f"bool_or({is_deciding}) over (partition by {SESSION})"
        forms.append(_forms("outcomes", outcomes, f"ts_us - {before} <= {ECHO_US}", beside))
        hours.append(("outcomes", f"(select * from {outcomes} where {is_deciding}) as deciding"))
    if "model_calls" in logs:
        is_sampled = f"invocation_key < {SAMPLED_KEYS} and output_tokens > 0"
        calls = counted("fct_model_calls", "'' as name, invocation_key, input_tokens, output_tokens, ts_us", is_sampled)
        before = (
            "lag(ts_us) over (partition by analysis_id, invocation_key, input_tokens, output_tokens order by ts_us)"
        )
        forms.append(_forms("model_calls", calls, f"{before} is not null"))
    if "tool_calls" in logs:
        calls = counted("fct_tool_calls", f"case when status is null then '{NO_STATUS}' else '' end as name")
        forms.append(_forms("tool_calls", calls))
        hours.append(("tool_calls", counted("fct_turns", "'' as name, ts_us", "tool_calls > 0")))
    queries = {"form_counts": forms, "hour_counts": [_hours(log, rows) for log, rows in hours]}
    return {name: [looks.engine.table(" union all ".join(own))] for name, own in queries.items() if own}


def _forms(log: str, rows: str, is_echo: str = "false", is_beside: str = "false") -> str:
    return f"""
        select
            analysis_id, day, arm_index, '{log}' as log, name, sum(row_count)::bigint as row_count, count(*) as units,
            sum(echoes)::bigint as echoes, count_if(echoes > 0)::bigint as echo_units,
            count_if(is_beside)::bigint as beside_deciding
        from (
            select
                analysis_id, day, arm_index, name, unit_key, count(*) as row_count,
                count(case when is_echo then 1 end) as echoes, bool_or(is_beside) as is_beside
            from (select *, {is_echo} as is_echo, {is_beside} as is_beside from {rows}) as marked group by all
        ) as by_unit
        group by all"""


def _hours(log: str, rows: str) -> str:
    return f"""
        select analysis_id, day, arm_index, '{log}' as log, name, floor(ts_us / 3600e6)::bigint as hour,
            count(distinct unit_key) as units
        from {rows} group by all"""
