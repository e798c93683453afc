{{ config(materialized='view') }}

with

stale_users as (
    select * from {{ ref('int_stale_users') }}
),

slots as (
    select
        slots.*,
        scopes.logged_as,
        scopes.role,
        scopes.is_new
    from {{ source('plan', 'slots') }} as slots
    inner join {{ source('plan', 'scopes') }} as scopes on slots.scope_id = scopes.scope_id
    where scopes.is_new or scopes.scope_id in (select stale_users.scope_id from stale_users)
),

in_scope as (
    {% for rule in ['exposures.experiment = slots.logged_as', 'slots.logged_as is null'] %}
    select
        exposures.*,
        slots.scope_id,
        slots.day,
        slots.is_new,
        case when slots.role = 'rehearsal' then '' else exposures.arm end as own_arm
    from {{ ref('stg_exposures') }} as exposures
    inner join slots on exposures.slot = slots.slot and {{ rule }}
    {{ 'union all' if not loop.last }}
    {% endfor %}
)

select in_scope.*
from in_scope
left join stale_users on in_scope.scope_id = stale_users.scope_id and in_scope.user_key = stale_users.user_key
where in_scope.is_new or stale_users.user_key is not null
