with
-- Unlike a metric, a contract covers every turn that an arm served, whether or not its session counts.
exposures as {{ not_materialized() }} (
    {% for rule in ['exposures.experiment = slots.logged_as', 'slots.logged_as is null'] %}
    select
        slots.scope_id,
        slots.day,
        case when slots.role = 'test' then coalesce(exposures.served_arm, exposures.arm, '') else '' end as arm,
        exposures.user_key,
        exposures.turn_key,
        exposures.slot,
        exposures.ts_us,
        exposures.replied_us
    from {{ ref('stg_exposures') }} as exposures
    inner join {{ source('plan', 'slots') }} as slots on exposures.slot = slots.slot and {{ rule }}
    where slots.scope_id in (select contracts.scope_id from {{ source('plan', 'turn_contracts') }} as contracts)
    union all
    {% endfor %}
    select
        later.scope_id,
        slots.day,
        case when slots.role = 'test' then later.served_arm else '' end as arm,
        later.user_key,
        later.turn_key,
        later.slot,
        later.ts_us,
        later.replied_us
    from {{ ref('fct_later_turns') }} as later
    inner join {{ source('plan', 'slots') }} as slots on later.scope_id = slots.scope_id and later.slot = slots.slot
    where slots.scope_id in (select contracts.scope_id from {{ source('plan', 'turn_contracts') }} as contracts)
),

recent as (
    select
        scope_id, arm, user_key, turn_key,
        min(day) as day, min(slot) as slot, min(ts_us) as ts_us, max(replied_us) as replied_us
    from exposures
    where {{ is_stale('scope_id', 'day') }}
    group by all
),

earlier as (
    select * from exposures
    where {{ precedes_stale('scope_id', 'day') }}
),

new_turns as (
    select * from recent
    anti join earlier using (scope_id, arm, user_key, turn_key)
),

turns as (
    select
        new_turns.*,
        new_turns.day + (new_turns.slot + {{ slots_to_finish() }} >= days.end_slot)::int as due_day,
        scopes.horizon_us as until_us
    from new_turns
    inner join {{ source('plan', 'scopes') }} as scopes on new_turns.scope_id = scopes.scope_id
    inner join {{ source('plan', 'scope_days') }} as days
        on new_turns.scope_id = days.scope_id and new_turns.day = days.day
),

{{ turn_check_steps() }}

select * from turn_checks
