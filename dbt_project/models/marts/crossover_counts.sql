with
recent as (
    {{ named_exposures('slots.enrols and ' ~ is_stale('slots.scope_id', 'slots.day')) }}
),

earlier as (
    {{ named_exposures('slots.enrols and ' ~ precedes_stale('slots.scope_id', 'slots.day')) }}
),

crossed as (
    select recent.scope_id, recent.unit_key, enrolments.arm, min(recent.day) as day
    from recent
    inner join {{ ref('fct_enrolments') }} as enrolments using (scope_id, unit_key)
    where recent.served_arm != enrolments.arm and enrolments.is_in_population and not enrolments.lacks_unit
    group by all
)

select crossed.scope_id, crossed.day, count(*) as users
from crossed
anti join earlier
    on crossed.scope_id = earlier.scope_id and crossed.unit_key = earlier.unit_key and crossed.arm != earlier.served_arm
group by all
