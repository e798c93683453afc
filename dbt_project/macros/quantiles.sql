{# The answered turns that count, of the analyses with a quantile metric, in the days of `days`. A bin is 1% wide. #}
{% macro latencies(days) -%}
    select
        days.analysis_id,
        days.day,
        turns.user_key,
        turns.latency_us,
        floor(100 * ln(1 + turns.latency_us))::int as bin
    from {{ ref('fct_turns') }} as turns
    inner join {{ days }} as days on turns.scope_id = days.scope_id and turns.day = days.day
    where turns.is_counted and turns.latency_us is not null
{%- endmacro %}

{# Those rows with their user's arm, as segment 0 and again in each of the user's segments. #}
{% macro with_segments(latencies) -%}
    select latencies.*, members.arm_index, coalesce(segments.segment_id, 0) as segment_id
    from {{ latencies }} as latencies
    inner join ({{ stale_members() }}) as members
        on latencies.analysis_id = members.analysis_id and latencies.user_key = members.user_key
    left join {{ ref('dim_segments') }} as segments
        on latencies.analysis_id = segments.analysis_id and latencies.user_key = segments.user_key
{%- endmacro %}

{# The steps `looks`, `days` (all that those looks count) and `bins` (the histogram at each look). #}
{% macro histogram_steps() -%}
    looks as (
        select * from ({{ stale_looks() }}) as stale where has_quantiles
    ),

    days as (
        select * from {{ source('plan', 'looks') }} where analysis_id in (select analysis_id from looks)
    ),

    counted_bins as (
        select looks.analysis_id, looks.day, daily.arm_index, daily.segment_id, daily.bin, sum(daily.turns)::bigint as turns
        from {{ ref('fct_latency_bins') }} as daily
        inner join looks on daily.analysis_id = looks.analysis_id and daily.day <= looks.day
        group by all
    ),

    bins as (
        select
            *,
            sum(turns) over (partition by analysis_id, day, arm_index, segment_id order by bin)::bigint
            - turns as turns_below
        from counted_bins
    )
{%- endmacro %}

{#
  Adds to each row of `targets` (analysis_id, day, metric_index, arm_index, segment_id, point, rank) the latency of
  that rank, with the ranks that its ties span. The histogram says where to look, so only one bin's turns are sorted.
  A rank beyond the data gives no row.
#}
{% macro latency_at_rank(targets) -%}
    with
    located as (
        select targets.*, bins.bin, bins.turns_below
        from {{ targets }} as targets
        inner join bins
            on
                targets.analysis_id = bins.analysis_id
                and targets.day = bins.day
                and targets.arm_index = bins.arm_index
                and targets.segment_id = bins.segment_id
                and targets.rank between bins.turns_below + 1 and bins.turns_below + bins.turns
    ),

    nearby as (
        select * from ({{ latencies('days') }}) as latencies where bin in (select bin from located)
    ),

    ties as (
        select located.*, nearby.latency_us, count(*) as tied
        from ({{ with_segments('nearby') }}) as nearby
        inner join located
            on
                nearby.analysis_id = located.analysis_id
                and nearby.arm_index = located.arm_index
                and nearby.segment_id = located.segment_id
                and nearby.bin = located.bin
                and nearby.day <= located.day
        group by all
    ),

    ranked as (
        select
            *,
            turns_below + sum(tied) over (
                partition by analysis_id, metric_index, day, arm_index, segment_id, point order by latency_us
            )::bigint as last_rank
        from ties
    )

    select *, last_rank - tied + 1 as first_rank from ranked
    where rank between last_rank - tied + 1 and last_rank
{%- endmacro %}

{# The rank of the smallest value with at least this share at or below it. 0.95 * 20 must give 19, not 20. #}
{% macro rank_of(share, turns) -%}
    ceil(({{ share }}) * {{ turns }} * (1 - 1e-14))::bigint
{%- endmacro %}

{# How much clustering in users multiplies the variance of a share of turns. Null when the share is 0 or 1. #}
{% macro design_effect(part) -%}
    {% set rate = '(' ~ part ~ ' / turns)' -%}
    ({{ part }}_squared - 2 * {{ rate }} * {{ part }}_by_turns + {{ rate }} * {{ rate }} * turns_squared)
    / nullif({{ part }} * (1 - {{ rate }}), 0)
{%- endmacro %}
