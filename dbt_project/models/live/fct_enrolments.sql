with
recent as (
    {{ scope_exposures('slots.enrols and ' ~ is_stale('slots.scope_id', 'slots.day')) }}
),

earlier as (
    {{ scope_exposures('slots.enrols and ' ~ precedes_stale('slots.scope_id', 'slots.day')) }}
),

first_times as (
    select scope_id, user_key, min(ts_us) as ts_us from recent
    group by all
),

new_users as (
    select * from first_times
    anti join earlier using (scope_id, user_key)
),

first_exposures as (
    select
        recent.scope_id,
        recent.day,
        recent.user_key,
        recent.ts_us,
        recent.own_arm as arm,
        min(recent.user_spelling) as user_spelling,
        {{ least_array('recent.attributes') }} as attributes
    from recent
    semi join new_users using (scope_id, user_key, ts_us)
    group by all
)

-- The service hashed the id as it spelled it in the exposure.
{% set user_id = 'coalesce(first_exposures.user_spelling, users.user_id)' %}
select
    first_exposures.*,
    {{ hash_bucket('scopes.salt', user_id) }} as bucket,
    {{ user_id }} as user_id
from first_exposures
inner join {{ source('plan', 'scopes') }} as scopes on first_exposures.scope_id = scopes.scope_id
inner join {{ ref('stg_users') }} as users on first_exposures.user_key = users.user_key
qualify
    row_number() over (partition by first_exposures.scope_id, first_exposures.user_key order by first_exposures.arm) = 1
