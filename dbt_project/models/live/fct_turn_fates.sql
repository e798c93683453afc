{% set is_partial = stale_ranges() | rejectattr('first_filed', 'none') | list %}

with
slots as (
    select * from ({{ stale_row_slots() }}) as stale
    where role = 'test' and row_day >= 0
),

calls as {{ not_materialized() }} (
    {% for log in ['model_calls', 'tool_calls'] %}
    select '{{ log }}' as log, calls.invocation_key, calls.ts_us, calls.copy, slots.*
    from {{ ref('base_' ~ log) }} as calls
    inner join slots on calls.slot = slots.slot
    where calls.copy != 'replaced'
    {{ 'union all' if not loop.last }}
    {% endfor %}
),

test_exposures as {{ not_materialized() }} (
    {{ scope_exposures("slots.role = 'test' and " ~ is_stale('slots.scope_id', '1000000', earliest='slots.day')) }}
),

-- The turns of these days, and the earlier ones that a row of these days names.
exposures as (
    select scope_id, day, user_key, session_key, turn_key, min(ts_us) as ts_us, count(*) as copies
    from test_exposures
    {% if is_partial %}
    where turn_key in (
        select calls.invocation_key from calls
        union all
        select recent.turn_key from {{ ref('stg_exposures') }} as recent semi join slots using (slot)
    )
    {% endif %}
    group by all
),

shared_keys as (
    select scope_id, turn_key from exposures
    group by all
    having count(*) > 1
),

-- A turn that is logged again on a later day, or an id that a second session has.
seconds as (
    select
        *,
        row_number() over (partition by scope_id, turn_key, user_key, session_key order by ts_us) > 1 as is_repeat
    from exposures
    semi join shared_keys using (scope_id, turn_key)
    qualify row_number() over (partition by scope_id, turn_key order by ts_us, user_key, session_key) > 1
),

turns as (
    select
        exposures.*,
        sessions.arm,
        sessions.day as session_day,
        sessions.closes_us,
        seconds.is_repeat,
        case
            when not sessions.is_counted then 'excluded'
            when exposures.ts_us >= sessions.closes_us then 'after_window'
            else 'counted'
        end as placement
    from exposures
    inner join {{ ref('fct_sessions') }} as sessions
        on
            exposures.scope_id = sessions.scope_id
            and exposures.user_key = sessions.user_key
            and exposures.session_key = sessions.session_key
    left join seconds
        on
            exposures.scope_id = seconds.scope_id
            {% for name in ['day', 'user_key', 'session_key', 'turn_key'] %}
            and exposures.{{ name }} = seconds.{{ name }}
            {% endfor %}
),

days as (
    select distinct scope_id, filed_day, row_day, look_day from slots
),

other_exposures as (
    select
        slots.scope_id,
        slots.row_day,
        slots.is_excluded,
        others.experiment,
        others.user_key,
        others.session_key,
        others.turn_key,
        min(others.ts_us) as ts_us,
        count(*) as copies
    from {{ ref('stg_exposures') }} as others
    inner join slots on others.slot = slots.slot
    anti join {{ ref('fct_later_turns') }} as later
        on
            slots.scope_id = later.scope_id
            and others.user_key = later.user_key
            and others.session_key = later.logged_key
            and others.turn_key = later.turn_key
            and others.ts_us = later.ts_us
    anti join {{ ref('base_assignments') }} as assignments
        on slots.logged_as = assignments.experiment and {{ is_assigned('others') }} and not slots.is_excluded
    where others.is_delivered and (slots.is_excluded or others.experiment is distinct from slots.logged_as)
    group by all
),

placed as (
    {% for copy, row_count in [('kept', '1'), ('repeat', 'copies - 1')] %}
    select
        scope_id,
        day as row_day,
        'exposures' as log,
        case when is_repeat then 'repeat' else '{{ copy }}' end as copy,
        placement,
        arm,
        session_day,
        user_key,
        session_key,
        turn_key,
        null::int as slot,
        ts_us,
        {{ row_count }} as row_count
    from turns
    where {{ row_count }} > 0
    union all
    select
        scope_id,
        row_day,
        'exposures' as log,
        '{{ copy }}' as copy,
        case when is_excluded then 'excluded' else 'not_in_test' end as placement,
        null as arm,
        null as session_day,
        user_key,
        session_key,
        turn_key,
        null as slot,
        ts_us,
        {{ row_count }} as row_count
    from other_exposures
    where {{ row_count }} > 0
    union all
    {% endfor %}
    select
        calls.scope_id,
        calls.row_day,
        calls.log,
        calls.copy,
        case
            when calls.is_excluded then 'excluded'
            when turns.placement = 'counted' and calls.ts_us >= turns.closes_us then 'after_window'
            else coalesce(turns.placement, 'not_in_test')
        end as placement,
        turns.arm,
        turns.session_day,
        turns.user_key,
        turns.session_key,
        calls.invocation_key as turn_key,
        calls.slot,
        calls.ts_us,
        1 as row_count
    from calls
    left join turns
        on
            calls.scope_id = turns.scope_id
            and calls.invocation_key = turns.turn_key
            and calls.filed_day >= turns.day
            and turns.is_repeat is null
),

-- Only a row that would change a sum keeps its keys.
counted as (
    select
        scope_id,
        row_day,
        log,
        copy,
        placement,
        arm,
        session_day,
        {% for name in ['user_key', 'session_key', 'turn_key', 'slot', 'ts_us'] %}
        case when placement = 'after_window' or copy = 'conflicting_copy' then {{ name }} end as own_{{ name }},
        {% endfor %}
        min(ts_us) as first_us,
        sum(row_count)::bigint as row_count
    from placed
    group by all
)

select
    scope_id,
    days.filed_day,
    row_day,
    session_day,
    {{ first_look('copy', 'placement', 'session_day', 'days.look_day') }} as look_day,
    log,
    arm,
    {{ fate('copy', 'placement') }} as fate,
    {{ doubt_weight('copy', 'placement') }} as doubt_weight,
    {% for name in ['user_key', 'session_key', 'turn_key', 'slot', 'ts_us'] %}
    own_{{ name }} as {{ name }},
    {% endfor %}
    first_us,
    row_count
from counted
inner join days using (scope_id, row_day)
