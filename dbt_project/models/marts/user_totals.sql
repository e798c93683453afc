<<<<<<< HEAD
{% set positions = range(var('measures') | map(attribute='position') | max + 1) %}
{% set covariates = [] %}
{% for number in range(1, var('covariate_count') + 1) %}
    {% do covariates.append(attribute_number('members.attributes', item_at('analyses.covariate_positions', number))) %}
{% endfor %}

with
sums as (
    select
        measures.analysis_id,
        measures.user_key,
        {% for name in measure_columns(positions) %}
        sum(case when measures.day >= 0 then measures.{{ name }} else 0 end) as {{ name }},
        sum(case when measures.day < 0 then measures.{{ name }} else 0 end) as past_{{ name }},
        {% endfor %}
        max(measures.day) as last_day
    from {{ ref('fct_measures') }} as measures
    inner join {{ source('plan', 'analyses') }} as analyses
        on measures.analysis_id = analyses.analysis_id and measures.day <= analyses.last_cutoff
    where {{ is_stale('measures.analysis_id') }}
    group by all
)
=======
{% set positions = range(var('measure_count')) %}
>>>>>>> 9583520 (Store each user's totals at the newest look)

select
    analysis_id,
    members.user_id,
    members.arm_index,
    {{ as_timestamp('members.ts_us') }} as first_exposure_at,
    members.attributes,
    {{ array_of(covariates or ['null::double']) }} as covariates,
    {{ array_of(measure_columns(positions)) }} as measures,
    {{ array_of(measure_columns(positions, 'past_')) }} as past_measures
<<<<<<< HEAD
from sums
inner join ({{ stale_members() }}) as members using (analysis_id, user_key)
inner join {{ source('plan', 'analyses') }} as analyses using (analysis_id)
where sums.last_day >= 0
=======
from {{ ref('fct_user_totals') }}
inner join {{ ref('dim_members') }} as members using (analysis_id, user_key)
>>>>>>> 9583520 (Store each user's totals at the newest look)
