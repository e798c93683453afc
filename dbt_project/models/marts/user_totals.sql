{% set positions = range(var('measure_count')) %}
{% set covariates = [] %}
{% for number in range(1, var('covariate_count') + 1) %}
    {% do covariates.append(attribute_number('members.attributes', item_at('analyses.covariate_positions', number))) %}
{% endfor %}

select
    analysis_id,
    members.user_id,
    members.arm_index,
    {{ as_timestamp('members.ts_us') }} as first_exposure_at,
    members.attributes,
    {{ array_of(covariates or ['null::double']) }} as covariates,
    {{ array_of(measure_columns(positions)) }} as measures,
    {{ array_of(measure_columns(positions, 'past_')) }} as past_measures
from {{ ref('fct_user_totals') }}
inner join {{ ref('dim_members') }} as members using (analysis_id, unit_key)
inner join {{ source('plan', 'analyses') }} as analyses using (analysis_id) -- noqa: AL05
