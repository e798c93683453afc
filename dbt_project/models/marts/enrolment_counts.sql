{{ config(pre_hook="{{ drop_stale_analyses() }}") }}

select
    analysis_id,
    day,
    arm_index,
    crossed_day,
    defies_salt,
    -- Not each name, or a column of ids that was taken for the arm would give a row a user.
    min(unplanned_arm) as unplanned_arm,
    max(unplanned_arm) as last_unplanned_arm,
    count(*) as users
from {{ ref('int_members') }}
group by all
