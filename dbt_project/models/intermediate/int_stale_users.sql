{{ config(materialized='table') }}

with

changed_calls as (
    {{ changed_rows('model_calls', 'invocation_key, ts_us') }}
    union all
    {{ changed_rows('tool_calls', 'invocation_key, ts_us') }}
),

changes as (
    {{ changed_rows('exposures', 'user_key, ts_us') }}
    union all
    {{ changed_rows('outcomes', 'user_key, ts_us') }}
    union all
    -- A copy from before a scope opens decides whether a later one inside it counts.
    select
        copies.user_key,
        copies.ts_us
    from {{ source('raw', 'outcomes') }} as copies
    where
        copies.slot >= {{ var('changed_from_slot') }}
        and ({{ has_changed('copies', 'outcomes', ['user_key', 'row_key']) }})
    union all
    select
        exposures.user_key,
        exposures.ts_us
    from {{ ref('stg_exposures') }} as exposures
    semi join changed_calls on exposures.invocation_key = changed_calls.invocation_key
)

select
    scopes.scope_id,
    changes.user_key,
    min(changes.ts_us) as stale_from_us
from changes
inner join {{ source('plan', 'scopes') }} as scopes
    on changes.ts_us >= scopes.opens_us and changes.ts_us < scopes.horizon_us
where not scopes.is_new and {{ var('last_file_id') }} > 0
group by all
