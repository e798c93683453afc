{{ config(pre_hook="{{ drop_stale_analyses() }}") }}

select
    analysis_id,
    day,
    arm_index,
    crossed_day,
    defies_salt,
    min(unplanned_arm) as unplanned_arm,
    count(*) as users
from {{ ref('int_members') }}
group by all
