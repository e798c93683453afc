{{ config(materialized='table') }}

with

turns as (
    select
        sessions.scope_id,
        sessions.user_key,
        sessions.session_key,
        sessions.day,
        sessions.closes_us,
        exposures.turn_key,
        min(exposures.ts_us) as ts_us
    from {{ ref('int_stale_exposures') }} as exposures
    inner join {{ ref('int_stale_sessions') }} as sessions
        on
            exposures.scope_id = sessions.scope_id
            and exposures.user_key = sessions.user_key
            and exposures.session_key = sessions.session_key
    where sessions.is_stale and exposures.ts_us < sessions.closes_us
    group by all
)

select
    turns.*,
    count(calls.ts_us)::int as model_calls,
    coalesce(sum(calls.input_tokens), 0)::bigint as input_tokens,
    coalesce(sum(calls.output_tokens), 0)::bigint as output_tokens,
    coalesce(sum(calls.cost_usd), 0) as cost_usd,
    (count(calls.ts_us) - count(calls.cost_usd))::int as unpriced_calls,
    min(calls.ts_us) - turns.ts_us as first_call_after_us,
    case when bool_or(calls.is_ok) then greatest(max(calls.ts_us) - turns.ts_us, 0) end as latency_us
from turns
left join {{ ref('int_priced_calls') }} as calls
    on turns.turn_key = calls.invocation_key and turns.closes_us > calls.ts_us
group by turns.scope_id, turns.user_key, turns.session_key, turns.day, turns.closes_us, turns.turn_key, turns.ts_us
