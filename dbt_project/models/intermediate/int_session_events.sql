{{ config(pre_hook="{{ drop_stale_users(sessions=true) }}") }}

with

events as (
    select scope_id, user_key, session_key, day, closes_us, event, value
    from {{ ref('int_stale_outcomes') }}
    where is_stale
    union all
    select scope_id, user_key, session_key, day, closes_us, 'unanswered_turn' as event, null as value
    from {{ ref('int_stale_turns') }}
    where latency_us is null
)

select
    scope_id,
    user_key,
    session_key,
    day,
    closes_us,
    event,
    count(*)::int as occurrences,
    coalesce(sum(value), 0) as value
from events
where day is not null
group by all
