{{ config(materialized='table') }}

with

daily as (
    select
        analysis_id,
        arm_index,
        segment_id,
        day,
        bin,
        count(*) as turns
    from {{ ref('int_arm_latencies') }}
    group by all
),

bins as (
    select
        daily.analysis_id,
        cutoffs.cutoff,
        daily.arm_index,
        daily.segment_id,
        daily.bin,
        sum(daily.turns)::bigint as turns
    from daily
    inner join {{ ref('int_stale_cutoffs') }} as cutoffs
        on daily.analysis_id = cutoffs.analysis_id and daily.day <= cutoffs.cutoff
    group by all
)

select
    *,
    sum(turns) over (partition by analysis_id, cutoff, arm_index, segment_id order by bin)::bigint
    - turns as turns_below
from bins
