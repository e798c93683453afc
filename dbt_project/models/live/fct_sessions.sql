with
recent as (
    {{ scope_exposures(is_stale('slots.scope_id', 'slots.day', earliest='slots.first_session_day')) }}
),

earlier as (
    {{ scope_exposures(precedes_stale('slots.scope_id', 'slots.day')) }}
),

starts as (
    select
        scope_id,
        user_key,
        session_key,
        logged_key,
        {{ 'unit_key' if var('has_units') else 'min(user_key) as unit_key' }},
        min(ts_us) as started_us,
        min(day) as day
    from recent
    group by all
),

new_starts as (
    select * from starts
    anti join earlier using (scope_id, user_key, session_key)
),

{% if var('triggers') %}
trigger_exposures as (
    {{ scope_exposures('slots.has_trigger and ' ~ is_stale('slots.scope_id')) }}
),

trigger_sessions as (
    select
        scope_id,
        unit_key,
        user_key,
        session_key,
        min(ts_us) as started_us,
        min(day) as day,
        min(case when {{ by_scope('triggers', 'false') }} then ts_us end) as triggered_us
    from trigger_exposures
    group by all
),

triggers as (
    select sessions.scope_id, sessions.unit_key, min(sessions.started_us) as ts_us, min(sessions.day) as day
    from trigger_sessions as sessions
    inner join {{ source('plan', 'scopes') }} as scopes on sessions.scope_id = scopes.scope_id
    where sessions.triggered_us < sessions.started_us + scopes.window_us and sessions.started_us < scopes.ends_us
    group by all
),
{% endif %}

-- A unit counts from its first exposure, or under a trigger from its first session that meets it.
with_units as (
    select
        new_starts.*,
        enrolments.arm,
        {% for name, own in [('first_us', 'ts_us'), ('first_day', 'day')] %}
        {% if var('triggers') %}
        case when scopes.has_trigger then triggers.{{ own }} else enrolments.{{ own }} end as {{ name }},
        {% else %}
        enrolments.{{ own }} as {{ name }},
        {% endif %}
        {% endfor %}
        coalesce(enrolments.is_in_population and not enrolments.lacks_unit, true) as is_included,
        scopes.has_trigger,
        scopes.since_first,
        scopes.window_us,
        scopes.horizon_us,
        scopes.ends_us
    from new_starts
    inner join {{ source('plan', 'scopes') }} as scopes on new_starts.scope_id = scopes.scope_id
    left join {{ ref('fct_enrolments') }} as enrolments
        on new_starts.scope_id = enrolments.scope_id and new_starts.unit_key = enrolments.unit_key
    {% if var('triggers') %}
    left join triggers on new_starts.scope_id = triggers.scope_id and new_starts.unit_key = triggers.unit_key
    {% endif %}
),

marked as (
    select
        *,
        coalesce(since_first and started_us >= first_us and started_us < first_us + window_us, false) as shares_window
    from with_units
),

-- A session that shares its unit's window is filed under that unit's first day.
sessions as (
    select
        scope_id,
        user_key,
        session_key,
        logged_key,
        unit_key,
        started_us,
        arm,
        coalesce(started_us <= first_us, false) as is_first,
        case when shares_window then first_day else day end as day,
        least(case when shares_window then first_us else started_us end + window_us, horizon_us) as closes_us,
        case when since_first then shares_window else started_us < ends_us end as is_in_period,
        is_included and coalesce(started_us >= first_us, not has_trigger) as is_wanted
    from marked
)

select
    {% for name in ['scope_id', 'user_key', 'session_key', 'logged_key', 'unit_key', 'started_us', 'day'] %}
    sessions.{{ name }},
    {% endfor %}
    sessions.closes_us,
    sessions.is_first,
    sessions.is_in_period,
    sessions.arm,
    sessions.is_in_period and sessions.is_wanted and sessions.closes_us <= days.next_outage_us as is_counted
from sessions
inner join {{ source('plan', 'scope_days') }} as days on sessions.scope_id = days.scope_id and sessions.day = days.day
where {{ is_stale('sessions.scope_id', 'sessions.day') }}
