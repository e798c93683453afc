{{ config(materialized='table') }}

select
    analyses.analysis_id,
    enrolments.user_key,
    arms.arm_index,
    enrolments.day,
    enrolments.crossed_day,
    enrolments.attributes,
    case when arms.arm_index is null then enrolments.arm end as unplanned_arm,
    coalesce(enrolments.bucket not between arms.first_bucket and arms.last_bucket, false) as defies_salt
from {{ ref('int_enrolments') }} as enrolments
inner join {{ ref('int_stale_analyses') }} as analyses on enrolments.scope_id = analyses.scope_id
left join {{ source('plan', 'arms') }} as arms
    on analyses.analysis_id = arms.analysis_id and enrolments.arm = arms.arm
