{% set positions = positions_of('terms') %}
{% set others = sources_of('terms') | reject('==', 'sessions') | list %}

with
days as (
    {{ stale_analysis_days() }}
),

{# Each source is added up in its own few columns. One union of them all is as wide as every measure, and far slower. #}
{% for source in ['sessions'] + others %}
{% set terms = var('terms') | selectattr('source', '==', source) | list %}
{% set own = terms | map(attribute='position') | unique | list %}
{# Adding up by session first lets a measure ask whether a session has a row. #}
{% set by_session = terms | selectattr('once') | list %}
of_{{ source }} as (
    select
        analysis_id,
        day,
        {% for position in own %}
        sum(measure_{{ position }}) as measure_{{ position }},
        {% endfor %}
        unit_key
    from (
        select
            analysis_id,
            analysis_day as day,
            {% for position in own %}
            {{ (session_total if by_session else row_value)('terms', source, position) }} as measure_{{ position }},
            {% endfor %}
            unit_key
        from ({{ measured_rows(source, 'days') }}) as measured
        {% if by_session %}
        group by analysis_id, analysis_day, unit_key, user_key, session_key
        {% endif %}
    ) as parts
    group by analysis_id, day, unit_key
),
{% endfor %}

-- Every measured row belongs to a session that counts.
sums as (
    select
        of_sessions.analysis_id,
        of_sessions.day,
        {% for position in positions %}
        {% set sources = var('terms') | selectattr('position', '==', position) | map(attribute='source') | unique %}
        {% for source in sources %}
        coalesce(of_{{ source }}.measure_{{ position }}, 0) {{ 'as measure_%d,' % position if loop.last else '+' }}
        {% endfor %}
        {% endfor %}
        of_sessions.unit_key
    from of_sessions
    {% for source in others %}
    left join of_{{ source }} on {{ same_keys(['analysis_id', 'day', 'unit_key'], 'of_sessions', 'of_' ~ source) }}
    {% endfor %}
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
