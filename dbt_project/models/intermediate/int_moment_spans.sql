{{ config(materialized='table') }}

{% set variables = range(4 + 2 * var('covariate_slots')) %}

select
    analysis_id,
    metric_index,
    arm_index,
    segment_id,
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
from {{ ref('int_user_pairs') }}
group by all
