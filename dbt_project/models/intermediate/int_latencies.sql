{{ config(pre_hook="{{ drop_stale_users(sessions=true) }}") }}

select
    turns.scope_id,
    turns.user_key,
    turns.day,
    turns.closes_us,
    turns.latency_us,
    floor(100 * ln(1 + turns.latency_us))::int as bin
from {{ ref('int_stale_turns') }} as turns
inner join {{ source('plan', 'scopes') }} as scopes on turns.scope_id = scopes.scope_id
where scopes.role != 'history' and turns.day is not null and turns.latency_us is not null
