{% set positions = var('deciding_positions') %}
{% set variables = ['added_numerator', 'added_denominator'] %}

with
looks as (
    {{ stale_looks() }}
),

doubtful_turns as (
    select fates.*, sessions.day, sessions.unit_key, sessions.started_us, sessions.closes_us
    from {{ ref('fct_turn_fates') }} as fates
    inner join {{ ref('fct_sessions') }} as sessions
        on
            fates.scope_id = sessions.scope_id
            and fates.user_key = sessions.user_key
            and fates.session_key = sessions.session_key
    where fates.doubt_weight != 0 and fates.scope_id in (select looks.scope_id from looks)
),

-- A row counts with the weight `was` today, and with `would_be` once the doubtful rows are counted.
turns as (
    select *, 0 as was, 1 as would_be from doubtful_turns
    where log = 'exposures'
),

{% for log in ['model_calls', 'tool_calls'] %}
{{ log }} as (
    select
        calls.*,
        fates.scope_id,
        {% for name in ['look_day', 'day', 'unit_key', 'user_key', 'session_key', 'started_us', 'closes_us'] %}
        fates.{{ name }},
        {% endfor %}
        0 as was,
        case when calls.copy = 'replaced' then -1 else 1 end as would_be
    from {{ ref('base_' ~ log) }} as calls
    inner join doubtful_turns as fates
        on calls.invocation_key = fates.turn_key and calls.slot = fates.slot and calls.ts_us = fates.ts_us
    where
        fates.log = '{{ log }}'
        and case when fates.fate = 'after_window' then calls.copy = 'kept' else calls.copy not in ('kept', 'repeat') end
),
{% endfor %}

doubtful_sessions as (
    select scope_id, user_key, session_key from {{ ref('fct_outcomes') }}
    where doubt_weight != 0 and scope_id in (select looks.scope_id from looks)
),

-- With the counted rows of the same sessions, because a second handoff does not change whether a session has one.
outcomes as (
    select *, is_counted::int as was, is_counted::int + doubt_weight as would_be
    from ({{ events() }}) as events
    semi join doubtful_sessions using (scope_id, user_key, session_key)
    where is_counted or doubt_weight != 0
),

-- Rows that share an id may be versions of one row, or separate rows. Both readings are tried where there are any.
readings as (
    select distinct scope_id, false as copies_add from looks
    union
    select scope_id, true as copies_add from doubtful_turns
    where fate = 'conflicting_copy'
    union
    select scope_id, true as copies_add from outcomes
    where doubt_weight < 0
),

{% set would_be = '(case when copies_add then greatest(would_be, was) else would_be end)' %}
session_changes as (
    {% for source in ['turns', 'model_calls', 'tool_calls', 'outcomes'] %}
    {% set at_each_look %}
    select looks.analysis_id, looks.day as cutoff, readings.copies_add, facts.*
    from {{ source }} as facts
    inner join looks on facts.scope_id = looks.scope_id and facts.look_day <= looks.day
    inner join readings on facts.scope_id = readings.scope_id
    {% endset %}
    select
        analysis_id,
        cutoff as day,
        copies_add,
        {% for position in positions %}
        ({{ session_total('doubt_terms', source, position, would_be) }})
        - ({{ session_total('doubt_terms', source, position, 'was') }}) as measure_{{ position }},
        {% endfor %}
        unit_key
    from ({{ with_selections(at_each_look) }}) as doubtful
    group by analysis_id, cutoff, copies_add, unit_key, user_key, session_key
    {{ 'union all' if not loop.last }}
    {% endfor %}
),

changes as (
    select
        analysis_id,
        day,
        copies_add,
        {% for position in positions %}
        coalesce(sum(measure_{{ position }}), 0) as measure_{{ position }},
        {% endfor %}
        unit_key
    from session_changes
    group by all
),

totals as (
    select
        changes.analysis_id,
        changes.day,
        changes.copies_add,
        changes.unit_key,
        {% for position in positions %}
        sum(measures.measure_{{ position }}) as measure_{{ position }},
        sum(measures.measure_{{ position }}) + max(changes.measure_{{ position }}) as new_measure_{{ position }},
        {% endfor %}
        measures.arm_index
    from changes
    inner join {{ ref('fct_measures') }} as measures
        on
            changes.analysis_id = measures.analysis_id
            and changes.unit_key = measures.unit_key
            and measures.day between 0 and changes.day
    group by all
),

uncapped as (
    select
        ratios.*,
        totals.day,
        totals.copies_add,
        totals.arm_index,
        {% for part in ['numerator', 'denominator'] %}
        {{ ratio_part(part, among='deciding_positions') }} as {{ part }},
        {{ ratio_part(part, 'new_', 'deciding_positions') }} as new_{{ part }},
        {% endfor %}
        caps.numerator_cap,
        caps.denominator_cap
    from totals
    inner join {{ source('plan', 'ratios') }} as ratios on totals.analysis_id = ratios.analysis_id and ratios.decides
    left join {{ ref('metric_caps') }} as caps
        on ratios.analysis_id = caps.analysis_id and ratios.metric_index = caps.metric_index and totals.day = caps.day
),

pairs as (
    select
        analysis_id,
        day,
        metric_index,
        {% for part in ['numerator', 'denominator'] %}
        {{ capped(part, 'new_') }} - {{ capped(part) }} as added_{{ part }},
        {% endfor %}
        copies_add,
        arm_index
    from uncapped
)

select
    analysis_id,
    day,
    metric_index,
    arm_index,
    copies_add,
    count(*) as users,
    {{ means(variables) }} as means,
    {{ centred_products(variables) }} as centred_products
from pairs
where added_numerator != 0 or added_denominator != 0
group by all
