{% set first = 'firsts' if var('has_phases') else 'enrolments' %}

select
    analyses.analysis_id,
    enrolments.unit_key,
    enrolments.cluster_key,
    enrolments.user_key,
    enrolments.user_id,
    enrolments.phase,
    arms.arm_index,
    arms.weight,
    enrolments.arm,
    enrolments.day,
    enrolments.ts_us,
    {{ first }}.attributes,
    enrolments.readable_columns,
    enrolments.phase > {{ first }}.phase as has_returned,
    coalesce(enrolments.bucket not between arms.first_bucket and arms.last_bucket, false) as defies_salt
from {{ ref('fct_enrolments') }} as enrolments
inner join {{ source('plan', 'analyses') }} as analyses on enrolments.scope_id = analyses.scope_id
{% if var('has_phases') %}
-- An earlier phase's arm may have changed what a later exposure says of the user.
inner join (
    select scope_id, cluster_key, phase, attributes from {{ ref('fct_enrolments') }}
    qualify row_number() over (partition by scope_id, cluster_key order by phase) = 1
) as firsts on enrolments.scope_id = firsts.scope_id and enrolments.cluster_key = firsts.cluster_key
{% endif %}
left join {{ source('plan', 'arms') }} as arms
    on analyses.analysis_id = arms.analysis_id and enrolments.phase = arms.phase and enrolments.arm = arms.arm
where enrolments.is_in_population and not enrolments.lacks_unit
