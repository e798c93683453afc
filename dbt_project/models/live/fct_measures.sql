{% set positions = measure_positions() %}

with
days as (
    {{ stale_analysis_days() }}
),

parts as (
    {% for source in ['sessions', 'turns'] %}
    select
        days.analysis_id,
        days.day,
        {% for position in positions %}
        {{ row_value(source, position) }} as measure_{{ position }},
        {% endfor %}
        facts.user_key
    from {{ ref('fct_' ~ source) }} as facts
    inner join days on facts.scope_id = days.scope_id and facts.day = days.scope_day
    where facts.is_counted
    union all
    {% endfor %}
    -- By session, so that a measure can ask whether a session has an event.
    select
        days.analysis_id,
        days.day,
        {% for position in positions %}
        {{ session_total('terms', 'outcomes', position) }} as measure_{{ position }},
        {% endfor %}
        events.user_key
    from ({{ events() }}) as events
    inner join days on events.scope_id = days.scope_id and events.day = days.scope_day
    where events.is_counted
    group by days.analysis_id, days.day, events.user_key, events.session_key
),

sums as (
    select
        analysis_id,
        day,
        {% for position in positions %}
        coalesce(sum(measure_{{ position }}), 0) as measure_{{ position }},
        {% endfor %}
        user_key
    from parts
    group by all
),

members as (
    {{ stale_members() }}
)

select
    sums.analysis_id,
    sums.day,
    sums.user_key,
    {% for position in range(var('measure_count')) %}
    {{ 'sums.measure_' ~ position if position in positions else 'null' }}::double as measure_{{ position }},
    {% endfor %}
    members.arm_index,
    sums.day - members.day as days_since_exposure
from sums
-- History has no arm, because a user may enrol after it was summed.
left join members on sums.analysis_id = members.analysis_id and sums.user_key = members.user_key and sums.day >= 0
where members.arm_index is not null or sums.day < 0
