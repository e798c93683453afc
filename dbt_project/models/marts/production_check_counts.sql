with
recent as (
    select user_key, turn_key, min(slot) as slot, min(ts_us) as ts_us, max(replied_us) as replied_us
    from {{ ref('stg_exposures') }}
    where slot >= {{ first_stale_slot() }} and {{ var('has_production_contracts') }}
    group by all
),

earlier as (
    select user_key, turn_key from {{ ref('stg_exposures') }}
    where slot < {{ first_stale_slot() }}
),

-- The contracts of liftgate.yaml are those of scope 0.
turns as (
    select
        *,
        0 as scope_id,
        '' as arm,
        {{ utc_day('slot') }} as day,
        {{ utc_day('(slot + ' ~ slots_to_finish() ~ ')') }} as due_day,
        ts_us + 86400000000 as until_us
    from recent
    anti join earlier using (user_key, turn_key)
),

{{ turn_check_steps() }}

select
    day as utc_day,
    due_day,
    contract_index,
    {{ turn_check_counts() }}
from turn_checks
group by all
