with
recent as (
    select experiment, user_key, arm, min(slot) as slot
    from {{ ref('stg_exposures') }}
    where experiment is not null and slot >= {{ first_stale_slot() }}
    group by all
),

earlier as (
    select experiment, user_key from {{ ref('stg_exposures') }}
    where slot < {{ first_stale_slot() }}
)

select
    recent.*,
    {{ utc_day('recent.slot') }} as utc_day
from recent
anti join earlier using (experiment, user_key)
qualify row_number() over (partition by experiment, user_key order by recent.slot, recent.arm) = 1
