select
    analysis_id,
    day,
    arm_index,
    defies_salt,
    -- Not each name, or a column of ids that was taken for the arm would give a row a user.
    min(case when arm_index is null then arm end) as unplanned_arm,
    max(case when arm_index is null then arm end) as last_unplanned_arm,
    count(*) as users
from {{ ref('dim_members') }}
where {{ is_stale('analysis_id', 'day') }}
group by all
