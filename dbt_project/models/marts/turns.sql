with
logged_ids as (
    select
        user_key,
        session_key,
        turn_key,
        min(session_id) as session_id,
        min(invocation_id) as invocation_id,
        min(further) as further
    from {{ ref('stg_exposures') }}
    group by all
)

select
    members.analysis_id,
    members.arm_index,
    case when members.unit_key = members.user_key then members.user_id else users.user_id end as user_id,
    members.user_id as unit_id,
    logged_ids.session_id,
    logged_ids.invocation_id,
    turns.day,
    {{ as_timestamp('turns.ts_us') }} as started_at,
    turns.latency_us / 1e3 as latency_ms,
    turns.model_calls,
    turns.tool_calls,
    turns.tool_errors,
    turns.input_tokens,
    turns.output_tokens,
    case when turns.unpriced_calls = 0 then turns.cost_usd end as cost_usd,
    turns.turn_key as invocation_key,
    logged_ids.further
from {{ ref('fct_turns') }} as turns
inner join {{ source('plan', 'analyses') }} as analyses
    on turns.scope_id = analyses.scope_id and turns.day <= analyses.last_cutoff
inner join {{ ref('dim_members') }} as members
    on analyses.analysis_id = members.analysis_id and turns.unit_key = members.unit_key
inner join {{ ref('fct_sessions') }} as sessions
    on
        turns.scope_id = sessions.scope_id
        and turns.user_key = sessions.user_key
        and turns.session_key = sessions.session_key
inner join logged_ids
    on
        turns.user_key = logged_ids.user_key
        and sessions.logged_key = logged_ids.session_key
        and turns.turn_key = logged_ids.turn_key
inner join {{ source('raw', 'users') }} as users on turns.user_key = users.user_key
where turns.is_counted and members.arm_index is not null
