with
recent as (
    {{ scope_exposures(is_stale('slots.scope_id', 'slots.day')) }}
),

earlier as (
    {{ scope_exposures(precedes_stale('slots.scope_id', 'slots.day')) }}
),

starts as (
    select
        scope_id,
        user_key,
        session_key,
        logged_key,
        min(ts_us) as started_us,
        min(day) as day
    from recent
    group by all
),

sessions as (
    select
        starts.*,
        least(starts.started_us + scopes.window_us, scopes.horizon_us) as closes_us,
        starts.started_us < scopes.ends_us as is_in_period
    from starts
    anti join earlier using (scope_id, user_key, session_key)
    inner join {{ source('plan', 'scopes') }} as scopes on starts.scope_id = scopes.scope_id
)

select
    sessions.*,
    enrolments.arm,
    sessions.is_in_period and sessions.closes_us <= days.next_outage_us as is_counted
from sessions
inner join {{ source('plan', 'scope_days') }} as days on sessions.scope_id = days.scope_id and sessions.day = days.day
left join {{ ref('fct_enrolments') }} as enrolments
    on sessions.scope_id = enrolments.scope_id and sessions.user_key = enrolments.user_key
