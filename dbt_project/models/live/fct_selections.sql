with
days as (
    {{ stale_analysis_days() }}
),

matches as (
    {% for source in sources_of('selection_terms') %}
    select
        analysis_id,
        analysis_day as day,
        scope_id,
        user_key,
        session_key,
        {% for position in positions_of('selection_terms') %}
        {{ 2 ** position }} * coalesce({{ row_value('selection_terms', source, position) }}, 0)::bigint +
        {% endfor %}
        0 as selections
    from ({{ unselected_rows(source, 'days') }}) as measured
    union all
    {% endfor %}
    select analysis_id, day, scope_id, user_key, session_key, 0::bigint as selections
    from {{ ref('fct_sessions') }}
    inner join days using (scope_id, day)
    where false
)

select analysis_id, day, scope_id, user_key, session_key, bit_or(selections) as selections
from matches
where selections > 0
group by all
