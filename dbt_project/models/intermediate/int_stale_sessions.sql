{{ config(materialized='table') }}

with

starts as (
    select
        scope_id,
        user_key,
        session_key,
        min(ts_us) as started_us,
        min(day) as day
    from {{ ref('int_stale_exposures') }}
    group by all
),

sessions as (
    select
        starts.*,
        least(starts.started_us + scopes.window_us, scopes.horizon_us) as closes_us,
        starts.started_us < scopes.ends_us as is_in_period
    from starts
    inner join {{ source('plan', 'scopes') }} as scopes on starts.scope_id = scopes.scope_id
)

select
    sessions.scope_id,
    sessions.user_key,
    sessions.session_key,
    sessions.started_us,
    sessions.closes_us,
    case when sessions.closes_us <= days.next_outage_us then sessions.day end as day,
    sessions.is_in_period and sessions.closes_us > coalesce(stale.stale_from_us, 0) as is_stale
from sessions
inner join {{ source('plan', 'scope_days') }} as days
    on sessions.scope_id = days.scope_id and sessions.day = days.day
left join {{ ref('int_stale_users') }} as stale
    on sessions.scope_id = stale.scope_id and sessions.user_key = stale.user_key
