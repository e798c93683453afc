{{ config(pre_hook="{{ drop_stale_users(sessions=true) }}") }}

with

tools as (
    select
        turns.scope_id,
        turns.user_key,
        turns.session_key,
        count(*) as tool_calls,
        count_if(not calls.is_ok) as tool_errors,
        min(greatest(calls.ts_us, turns.ts_us)) as first_tool_call_us
    from {{ ref('int_stale_turns') }} as turns
    inner join {{ ref('stg_tool_calls') }} as calls
        on turns.turn_key = calls.invocation_key and turns.closes_us > calls.ts_us
    group by all
),

sessions as (
    select
        scope_id,
        user_key,
        session_key,
        day,
        closes_us,
        count(*)::int as turns,
        count(latency_us)::int as answered_turns,
        sum(model_calls)::int as model_calls,
        sum(input_tokens)::bigint as input_tokens,
        sum(output_tokens)::bigint as output_tokens,
        sum(cost_usd) as cost_usd,
        sum(unpriced_calls)::int as unpriced_calls,
        min(case when model_calls > 0 then ts_us + greatest(first_call_after_us, 0) end) as first_model_call_us
    from {{ ref('int_stale_turns') }}
    group by all
)

select
    sessions.*,
    tools.first_tool_call_us,
    coalesce(tools.tool_calls, 0)::int as tool_calls,
    coalesce(tools.tool_errors, 0)::int as tool_errors
from sessions
left join tools
    on
        sessions.scope_id = tools.scope_id
        and sessions.user_key = tools.user_key
        and sessions.session_key = tools.session_key
