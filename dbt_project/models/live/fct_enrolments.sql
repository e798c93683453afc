{% set assignments = ref('base_assignments') %}
{% set attributes = usable('attributes') %}

with
recent as (
    {{ named_exposures('slots.enrols and ' ~ is_stale('slots.scope_id', 'slots.day'), with_phases=true) }}
),

earlier as (
    {{ named_exposures('slots.enrols and ' ~ precedes_stale('slots.scope_id', 'slots.day')) }}
),

first_times as (
    select scope_id, unit_key, min(ts_us) as ts_us from recent
    group by all
),

new_units as (
    select * from first_times
    anti join earlier using (scope_id, unit_key)
),

first_exposures as (
    select
        recent.scope_id,
        recent.day,
        recent.phase,
        recent.cluster_key,
        recent.unit_key,
        recent.user_key,
        recent.ts_us,
        recent.own_arm as arm,
        min(recent.unit_id) as unit_id,
        min(recent.user_spelling) as user_spelling,
        {{ least_array('recent.attributes') }} as own_attributes
    from recent
    semi join new_units using (scope_id, unit_key, ts_us)
    group by all
),

{% if var('fact_count') %}
given_facts as (
    select user_key, ts_us, attributes from {{ attributes }} as facts
    union all
    -- An assignment's further columns were known when its first turn began.
    select user_key, from_us - 1 as ts_us, attributes from {{ assignments }}
),

-- Of each column, the newest value from before the first exposure. The time is written first, so that it sorts.
facts as (
    select
        first_exposures.scope_id,
        first_exposures.unit_key,
        {% for position in range(1, var('fact_count') + 1) %}
        substr(max(lpad(coalesce(facts.ts_us, 0)::string, 20, '0') || {{ item_at('facts.attributes', position) }}), 21)
            as fact_{{ position }},
        {% endfor %}
        first_exposures.user_key
    from first_exposures
    inner join given_facts as facts
        on first_exposures.user_key = facts.user_key and first_exposures.ts_us > coalesce(facts.ts_us, 0)
    group by all
),
{% endif %}

described as (
    select
        first_exposures.*,
        {{ with_facts('first_exposures.own_attributes', 'facts') }} as attributes,
        scopes.salt,
        scopes.unit_position is not null and first_exposures.unit_id is null as lacks_unit,
        -- The service hashed the id as it spelled it in the exposure.
        coalesce(first_exposures.unit_id, first_exposures.user_spelling, users.user_id) as user_id
    from first_exposures
    inner join {{ source('plan', 'scopes') }} as scopes on first_exposures.scope_id = scopes.scope_id
    inner join {{ source('raw', 'users') }} as users on first_exposures.user_key = users.user_key
    {% if var('fact_count') %}
    left join facts
        on
            first_exposures.scope_id = facts.scope_id
            and first_exposures.unit_key = facts.unit_key
            and first_exposures.user_key = facts.user_key
    {% endif %}
    qualify
        row_number() over (
            partition by first_exposures.scope_id, first_exposures.unit_key order by first_exposures.arm, users.user_id
        ) = 1
)

select
    scope_id,
    day,
    phase,
    cluster_key,
    unit_key,
    user_key,
    user_id,
    ts_us,
    arm,
    attributes,
    {{ hash_bucket('salt', 'user_id') }} as bucket,
    lacks_unit,
    ({{ by_scope('readable_columns', '0', '0') }})::bigint as readable_columns,
    {{ by_scope('populations', 'true') }} as is_in_population
from described
