{{ config(pre_hook="{{ add_measure_columns(with_past=true) }}") }}
{% do ref('dim_members') %}

with
totals as (
    select
        measures.analysis_id,
        measures.unit_key,
        {% for name in measure_names() %}
        sum(measures.{{ name }}) as {{ name }},
        {% endfor %}
        measures.arm_index
    from {{ ref('fct_measures') }} as measures
    inner join {{ source('plan', 'analyses') }} as analyses
        on measures.analysis_id = analyses.analysis_id and measures.day <= analyses.last_cutoff
    where measures.day >= 0 and {{ is_stale('measures.analysis_id') }}
    group by all
),

history as (
    select * from {{ ref('fct_measures') }}
    where day = -1 and {{ is_stale('analysis_id') }}
)

select
    totals.analysis_id,
    totals.unit_key,
    {% for name in measure_names() %}
    totals.{{ name }},
    {% endfor %}
    {% for name in var('past_measures') %}
    coalesce(history.{{ name }}, 0) as past_{{ name }},
    {% endfor %}
    totals.arm_index
from totals
{% if var('has_phases') %}
inner join {{ ref('dim_members') }} as members
    on totals.analysis_id = members.analysis_id and totals.unit_key = members.unit_key
{% endif %}
left join history -- noqa: ST11
    on
        totals.analysis_id = history.analysis_id
        and {{ 'members.cluster_key' if var('has_phases') else 'totals.unit_key' }} = history.unit_key
