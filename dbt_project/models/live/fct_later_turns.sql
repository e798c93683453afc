{% set is_recent = is_stale('slots.scope_id', 'slots.day', earliest='slots.first_open_day') %}
{% set session = 'scope_id, user_key, logged_key' %}
{% set own_columns = [
    'user_key', 'user_spelling', 'logged_key', 'turn_key', 'slot', 'ts_us', 'replied_us', 'experiment', 'attributes'
] %}

with
named as {{ not_materialized() }} (
    {{ named_exposures('slots.logged_as is not null and ' ~ is_recent) }}
),

others as (
    select
        slots.scope_id,
        slots.day,
        slots.first_open_day,
        slots.gap_us,
        {{ item_at('exposures.unit_ids', 'slots.unit_position + 1') }} as own_unit_id,
        exposures.user_key,
        exposures.user_spelling,
        exposures.session_key as logged_key,
        exposures.turn_key,
        exposures.slot,
        exposures.ts_us,
        exposures.replied_us,
        exposures.experiment,
        exposures.attributes
    from {{ ref('stg_exposures') }} as exposures
    inner join {{ source('plan', 'slots') }} as slots on exposures.slot = slots.slot
    where
        slots.logged_as is not null
        and exposures.is_delivered
        and exposures.experiment is distinct from slots.logged_as
        and not slots.is_excluded
        and {{ is_recent }}
),

-- A turn that is in two tests has a row for each.
unnamed as (
    select * from others
    semi join named using ({{ session }})
    anti join named as twins using ({{ session }}, turn_key, day)
),

leaders as (
    select * from named
    semi join unnamed using ({{ session }})
    qualify row_number() over (partition by {{ session }}, ts_us order by own_arm, served_arm, unit_id nulls last) = 1
),

timeline as (
    select
        *,
        ts_us - lag(ts_us) over (partition by {{ session }} order by ts_us) >= gap_us as follows_pause
    from (
        select {{ session }}, ts_us, gap_us, true as is_named from leaders
        union all
        select {{ session }}, ts_us, gap_us, false as is_named from unnamed
    ) as turns
),

moments as (
    select distinct
        {{ session }},
        ts_us,
        max(case when is_named then ts_us end) over so_far as named_us,
        max(case when follows_pause then ts_us else 0 end) over so_far as resumed_us
    from timeline
    window so_far as (partition by {{ session }} order by ts_us)
),

later as (
    select * from unnamed
    inner join moments using ({{ session }}, ts_us)
    where resumed_us <= named_us and {{ is_stale('scope_id', 'first_open_day') }}
)

select
    later.scope_id,
    later.first_open_day,
    {% for name in own_columns %}
    later.{{ name }},
    {% endfor %}
    leaders.served_arm,
    leaders.own_arm,
    leaders.unit_id,
    leaders.unit_key,
    leaders.session_key
from later
inner join leaders
    on
        later.scope_id = leaders.scope_id
        and later.user_key = leaders.user_key
        and later.logged_key = leaders.logged_key
        and later.named_us = leaders.ts_us
inner join {{ source('plan', 'scopes') }} as scopes on later.scope_id = scopes.scope_id
where
    later.ts_us < later.named_us + scopes.window_us
    and coalesce(later.own_unit_id, leaders.unit_id) is not distinct from leaders.unit_id
