select
    analysis_id,
    day,
    arm_index,
    defies_salt,
    -- Not each name, or a column of ids that was taken for the arm would give a row a user.
    min(case when arm_index is null then arm end) as unplanned_arm,
    max(case when arm_index is null then arm end) as last_unplanned_arm,
    null::string as left_out_by,
    bit_or(readable_columns) as readable_columns,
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
    case when enrolments.is_in_population then 'unit' else 'population' end as left_out_by,
    bit_or(enrolments.readable_columns) as readable_columns,
    count(*) as users
from {{ ref('fct_enrolments') }} as enrolments
inner join {{ source('plan', 'analyses') }} as analyses on enrolments.scope_id = analyses.scope_id
where
    (enrolments.lacks_unit or not enrolments.is_in_population)
    and {{ is_stale('analyses.analysis_id', 'enrolments.day') }}
group by analyses.analysis_id, enrolments.day, enrolments.is_in_population
