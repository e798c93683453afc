{{ config(materialized='table') }}

{% set columns = range(var('covariate_slots')) %}
{% set variables = range(4 + 2 * var('covariate_slots')) %}

with

ratios as (
    select * from {{ source('plan', 'ratios') }}
),

-- Logged values can dwarf their spread. Taking a typical ratio off first keeps the spread's digits.
anchors as (
    select
        ratios.analysis_id,
        ratios.metric_index,
        sum({{ pick_sum('sums', 'ratios.numerator') }})
        / nullif(sum({{ pick_sum('sums', 'ratios.denominator') }}), 0) as anchor
    from {{ ref('int_user_days') }} as sums
    inner join ratios on sums.analysis_id = ratios.analysis_id and ratios.sums_values
    group by all
),

anchored_ratios as (
    select
        ratios.*,
        coalesce(anchors.anchor, 0) as anchor
    from ratios
    left join anchors on ratios.analysis_id = anchors.analysis_id and ratios.metric_index = anchors.metric_index
),

covariates as ( -- noqa: ST03
    select
        members.analysis_id,
        {% for slot in columns %}
        {{ attribute_number('members.attributes', 'analyses.covariate_' ~ slot) }} as covariate_{{ slot }},
        {% endfor %}
        members.user_key
    from {{ ref('int_members') }} as members
    inner join {{ ref('int_stale_analyses') }} as analyses on members.analysis_id = analyses.analysis_id
),

picked as (
    select
        sums.analysis_id,
        ratios.metric_index,
        sums.arm_index,
        sums.from_cutoff,
        sums.to_cutoff,
        ratios.anchor,
        {% for slot in columns %}
        coalesce(covariates.covariate_{{ slot }}, 0) as v{{ 4 + 2 * slot }},
        (covariates.covariate_{{ slot }} is not null)::int::double as v{{ 5 + 2 * slot }},
        {% endfor %}
        {{ pick_sum('sums', 'ratios.numerator') }} as numerator,
        {{ pick_sum('sums', 'ratios.denominator') }} as v1,
        {{ pick_sum('history', 'ratios.numerator') }} as past_numerator,
        {{ pick_sum('history', 'ratios.denominator') }} as v3
    from {{ ref('int_user_days') }} as sums
    left join {{ ref('int_user_history') }} as history
        on sums.analysis_id = history.analysis_id and sums.user_key = history.user_key
    {% if columns %}
    inner join covariates on sums.analysis_id = covariates.analysis_id and sums.user_key = covariates.user_key
    {% endif %}
    inner join anchored_ratios as ratios on sums.analysis_id = ratios.analysis_id
),

pairs as (
    select
        *,
        numerator - anchor * v1 as v0,
        past_numerator - anchor * v3 as v2
    from picked
)

select
    analysis_id,
    metric_index,
    arm_index,
    from_cutoff,
    to_cutoff,
    {% for i in variables %}
    avg(v{{ i }}) as mean_{{ i }},
    {% for j in range(i + 1) %}
    covar_pop(v{{ i }}, v{{ j }}) as covariance_{{ i }}_{{ j }},
    {% endfor %}
    {% endfor %}
    count(*) as users,
    sum(numerator) as numerator,
    sum(v1) as denominator
from pairs
group by all
