{% set positions = positions_of('terms') %}

with
days as (
    {{ stale_analysis_days() }}
),

parts as (
    {% for source in sources_of('terms') %}
    {% set terms = var('terms') | selectattr('source', '==', source) | list %}
    {#- Adding up by session first lets a measure ask whether a session has a row. It costs memory, so only then. #}
    {% set by_session = terms | selectattr('once') | list %}
    select
        analysis_id,
        analysis_day as day,
        {% for position in positions %}
        {{ (session_total if by_session else row_value)('terms', source, position) }} as measure_{{ position }},
        {% endfor %}
        unit_key
    from ({{ measured_rows(source, 'days') }}) as measured
    {% if by_session %}
    group by analysis_id, analysis_day, unit_key, user_key, session_key
    {% endif %}
    {{ 'union all' if not loop.last }}
    {% endfor %}
),

sums as (
    select
        analysis_id,
        day,
        {% for position in positions %}
        coalesce(sum(measure_{{ position }}), 0) as measure_{{ position }},
        {% endfor %}
        unit_key
    from parts
    group by all
),

members as (
    {{ stale_members() }}
)

select
    sums.analysis_id,
    sums.day,
    sums.unit_key,
    {% for position in range(var('measure_count')) %}
    {{ 'sums.measure_' ~ position if position in positions else 'null' }}::double as measure_{{ position }},
    {% endfor %}
    members.arm_index,
    sums.day - members.day as days_since_exposure
from sums
-- History has no arm, because a user may enrol after it was summed.
left join members on sums.analysis_id = members.analysis_id and sums.unit_key = members.unit_key and sums.day >= 0
where members.arm_index is not null or sums.day < 0
