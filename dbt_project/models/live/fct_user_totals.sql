{% set used = measure_columns(positions_of('terms')) %}

with
measures as (
    select measures.*
    from {{ ref('fct_measures') }} as measures
    inner join {{ source('plan', 'analyses') }} as analyses
        on measures.analysis_id = analyses.analysis_id and measures.day <= analyses.last_cutoff
    where measures.day >= 0 and {{ is_stale('measures.analysis_id') }}
),

totals as (
    select
        analysis_id,
        unit_key,
        {% for name in used %}
        sum({{ name }}) as {{ name }},
        {% endfor %}
        arm_index
    from measures
    group by all
),

history as (
    select * from {{ ref('fct_measures') }}
    where day = -1 and {{ is_stale('analysis_id') }}
)

select
    totals.analysis_id,
    totals.unit_key,
    {% for name in measure_columns(range(var('measure_count'))) %}
    {{ 'totals.' ~ name if name in used else 'null' }}::double as {{ name }},
    {{ 'coalesce(history.' ~ name ~ ', 0)' if name in used else 'null' }}::double as past_{{ name }},
    {% endfor %}
    totals.arm_index
from totals
left join history on totals.analysis_id = history.analysis_id and totals.unit_key = history.unit_key
