{{ config(pre_hook="{{ drop_stale_users() }}") }}

with

servings as (
    select
        exposures.scope_id,
        exposures.user_key,
        exposures.own_arm as arm,
        exposures.served_arm,
        min(exposures.ts_us) as ts_us,
        min(exposures.day) as day
    from {{ ref('int_stale_exposures') }} as exposures
    inner join {{ source('plan', 'scopes') }} as scopes on exposures.scope_id = scopes.scope_id
    where scopes.role != 'history' and exposures.ts_us < scopes.ends_us
    group by all
),

with_first_arm as (
    select
        *,
        first_value(arm) over (partition by scope_id, user_key order by ts_us, arm) as first_arm
    from servings
),

enrolments as (
    select
        scope_id,
        user_key,
        first_arm as arm,
        min(ts_us) as ts_us,
        min(day) as day,
        min(case when served_arm != first_arm then day end) as crossed_day
    from with_first_arm
    group by all
),

first_attributes as (
    select
        enrolments.scope_id,
        enrolments.user_key,
        {{ least_array('exposures.attributes') }} as attributes
    from {{ ref('int_stale_exposures') }} as exposures
    inner join enrolments
        on
            exposures.scope_id = enrolments.scope_id
            and exposures.user_key = enrolments.user_key
            and exposures.ts_us = enrolments.ts_us
            and exposures.own_arm = enrolments.arm
    where exposures.attributes is not null
    group by all
)

select
    enrolments.scope_id,
    enrolments.user_key,
    enrolments.arm,
    enrolments.day,
    enrolments.crossed_day,
    first_attributes.attributes,
    {{ hash_bucket('scopes.salt', 'users.user_id') }} as bucket
from enrolments
inner join {{ source('plan', 'scopes') }} as scopes on enrolments.scope_id = scopes.scope_id
inner join {{ source('raw', 'users') }} as users on enrolments.user_key = users.user_key
left join first_attributes
    on enrolments.scope_id = first_attributes.scope_id and enrolments.user_key = first_attributes.user_key
