select
    analysis_id,
    day,
    arm_index,
    defies_salt,
    -- Not each name, or a column of ids that was taken for the arm would give a row a user.
    min(case when arm_index is null then arm end) as unplanned_arm,
    max(case when arm_index is null then arm end) as last_unplanned_arm,
    false as lacks_unit,
    count(*) as users
from {{ ref('dim_members') }}
where {{ is_stale('analysis_id', 'day') }}
group by all
union all
select
    analyses.analysis_id,
    enrolments.day,
    null as arm_index,
    false as defies_salt,
    null as unplanned_arm,
    null as last_unplanned_arm,
    true as lacks_unit,
    count(*) as users
from {{ ref('fct_enrolments') }} as enrolments
inner join {{ source('plan', 'analyses') }} as analyses on enrolments.scope_id = analyses.scope_id
where enrolments.lacks_unit and enrolments.is_in_population and {{ is_stale('analyses.analysis_id', 'enrolments.day') }}
group by analyses.analysis_id, enrolments.day
