select
    analyses.analysis_id,
    enrolments.unit_key,
    enrolments.user_key,
    enrolments.user_id,
    arms.arm_index,
    enrolments.arm,
    enrolments.day,
    enrolments.ts_us,
    enrolments.attributes,
    enrolments.readable_columns,
    coalesce(enrolments.bucket not between arms.first_bucket and arms.last_bucket, false) as defies_salt
from {{ ref('fct_enrolments') }} as enrolments
inner join {{ source('plan', 'analyses') }} as analyses on enrolments.scope_id = analyses.scope_id
left join {{ source('plan', 'arms') }} as arms
    on analyses.analysis_id = arms.analysis_id and enrolments.arm = arms.arm
where enrolments.is_in_population and not enrolments.lacks_unit
