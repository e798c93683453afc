{#
  Adds to each row of `targets` (analysis_id, cutoff, arm_index, segment_id, rank) the latency of that rank, with
  the ranks that its ties span. The bin counts say where to look, so that only one bin's turns are sorted.
  A rank beyond the data gives no row.
#}
{% macro latency_at_rank(targets) -%}
    with

    located as (
        select targets.*, bins.bin, bins.turns_below
        from {{ targets }} as targets
        inner join {{ ref('int_latency_bins') }} as bins
            on
                targets.analysis_id = bins.analysis_id
                and targets.cutoff = bins.cutoff
                and targets.arm_index = bins.arm_index
                and targets.segment_id = bins.segment_id
                and targets.rank between bins.turns_below + 1 and bins.turns_below + bins.turns
    ),

    ties as (
        select located.*, latencies.latency_us, count(*) as tied
        from {{ ref('int_arm_latencies') }} as latencies
        inner join located
            on
                latencies.analysis_id = located.analysis_id
                and latencies.arm_index = located.arm_index
                and latencies.segment_id = located.segment_id
                and latencies.bin = located.bin
                and latencies.day <= located.cutoff
        where latencies.bin in (select bin from located)
        group by all
    ),

    ranked as (
        select
            *,
            turns_below + sum(tied) over (
                partition by analysis_id, metric_index, cutoff, arm_index, segment_id, point order by latency_us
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
