{# The values of the quantile metrics, in the days of `days`. #}
{% macro values_on(days) -%}
    select measured.* from {{ ref('fct_values') }} as measured
    semi join {{ days }} as days on measured.analysis_id = days.analysis_id and measured.day = days.day
{%- endmacro %}

{# The days that the newest look of each analysis counts. A canary has a look on only some of them. #}
{% macro counted_days() -%}
    select days.analysis_id, days.day, analyses.last_cutoff, analyses.has_dimensions
    from {{ source('plan', 'analysis_days') }} as days
    inner join {{ source('plan', 'analyses') }} as analyses
        on days.analysis_id = analyses.analysis_id and days.day between 0 and analyses.last_cutoff
{%- endmacro %}

{# Those rows as segment 0, and again in each of their unit's segments. #}
{% macro with_segments(measured) -%}
    select measured.*, coalesce(segments.segment_id, 0) as segment_id
    from {{ measured }} as measured
    left join {{ ref('dim_segments') }} as segments
        on measured.analysis_id = segments.analysis_id and measured.unit_key = segments.unit_key
{%- endmacro %}

{# The steps `looks`, `days` (all that those looks count) and `bins` (the histogram at each look). #}
{% macro histogram_steps() -%}
    looks as (
        select * from ({{ stale_looks() }}) as stale where has_quantiles
    ),

    days as (
        select * from ({{ counted_days() }}) as counted where analysis_id in (select analysis_id from looks)
    ),

    counted_bins as (
        select
            looks.analysis_id, looks.day, daily.measure_index, daily.arm_index, daily.segment_id, daily.bin,
            sum(daily.items)::bigint as items
        from {{ ref('fct_value_bins') }} as daily
        inner join looks on daily.analysis_id = looks.analysis_id and daily.day <= looks.day
        group by all
    ),

    bins as (
        select
            *,
            sum(items) over (partition by analysis_id, day, measure_index, arm_index, segment_id order by bin)::bigint
            - items as items_below
        from counted_bins
    )
{%- endmacro %}

{#
  Adds to each row of `targets` (analysis_id, day, metric_index, measure_index, arm_index, segment_id, point, rank) the
  value of that rank, with the ranks that its ties span. The histogram says where to look, so only one bin's rows are
  sorted. A rank beyond the data gives no row.
#}
{% macro value_at_rank(targets) -%}
    with
    located as (
        select targets.*, bins.bin, bins.items_below
        from {{ targets }} as targets
        inner join bins
            on
                targets.analysis_id = bins.analysis_id
                and targets.day = bins.day
                and targets.measure_index = bins.measure_index
                and targets.arm_index = bins.arm_index
                and targets.segment_id = bins.segment_id
                and targets.rank between bins.items_below + 1 and bins.items_below + bins.items
    ),

    nearby as (
        select * from ({{ values_on('days') }}) as measured where bin in (select bin from located)
    ),

    ties as (
        select located.*, nearby.value, count(*) as tied
        from ({{ with_segments('nearby') }}) as nearby
        inner join located
            on
                nearby.analysis_id = located.analysis_id
                and nearby.measure_index = located.measure_index
                and nearby.arm_index = located.arm_index
                and nearby.segment_id = located.segment_id
                and nearby.bin = located.bin
                and nearby.day <= located.day
        group by all
    ),

    ranked as (
        select
            *,
            items_below + sum(tied) over (
                partition by analysis_id, metric_index, day, arm_index, segment_id, point order by value
            )::bigint as last_rank
        from ties
    )

    select *, last_rank - tied + 1 as first_rank from ranked
    where rank between last_rank - tied + 1 and last_rank
{%- endmacro %}

{# The rank of the smallest value with at least this share at or below it. 0.95 * 20 must give 19, not 20. #}
{% macro rank_of(share, items) -%}
    ceil(({{ share }}) * {{ items }} * (1 - 1e-14))::bigint
{%- endmacro %}

{# How much clustering in users multiplies the variance of a share of items. Null when the share is 0 or 1. #}
{% macro design_effect(part) -%}
    {% set rate = '(' ~ part ~ ' / items)' -%}
    ({{ part }}_squared - 2 * {{ rate }} * {{ part }}_by_items + {{ rate }} * {{ rate }} * items_squared)
    / nullif({{ part }} * (1 - {{ rate }}), 0)
{%- endmacro %}
