{{ config(materialized='view') }}

{% set columns = range(var('covariate_slots')) %}
{% set caps = ref('metric_caps') %}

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

history as (
    select
        kept.analysis_id,
        kept.user_key,
        {{ unpacked_sums('kept') }}
    from {{ ref('int_user_history') }} as kept
    semi join {{ ref('int_stale_cutoffs') }} as cutoffs on kept.analysis_id = cutoffs.analysis_id
),

picked as (
    select
        sums.analysis_id,
        ratios.metric_index,
        sums.arm_index,
        sums.segment_id,
        sums.user_key,
        {% for name in ['from_cutoff', 'to_cutoff'] %}
        coalesce({{ 'caps.cutoff' if var('capped_metrics') else 'null' }}, sums.{{ name }}) as {{ name }},
        {% endfor %}
        ratios.anchor,
        {% for slot in columns %}
        coalesce(covariates.covariate_{{ slot }}, 0) as v{{ 4 + 2 * slot }},
        (covariates.covariate_{{ slot }} is not null)::int::double as v{{ 5 + 2 * slot }},
        {% endfor %}
        {{ ratio_sums('sums') }},
        {{ ratio_sums('history', 'past_') }}
    from {{ ref('int_segment_days') }} as sums
    left join history on sums.analysis_id = history.analysis_id and sums.user_key = history.user_key
    {% if columns %}
    inner join covariates on sums.analysis_id = covariates.analysis_id and sums.user_key = covariates.user_key
    {% endif %}
    inner join anchored_ratios as ratios on sums.analysis_id = ratios.analysis_id
    {% if var('capped_metrics') %}
    -- A cap differs from cutoff to cutoff, so it splits a span into single ones.
    left join {{ caps }} as caps
        on
            ratios.analysis_id = caps.analysis_id
            and ratios.metric_index = caps.metric_index
            and caps.cutoff between sums.from_cutoff and sums.to_cutoff
    {% endif %}
)

select
    *,
    numerator - anchor * denominator as v0,
    denominator as v1,
    past_numerator - anchor * past_denominator as v2,
    past_denominator as v3
from picked
