{{ config(materialized='table') }}

with

spans as (
    select
        analysis_id,
        arm_index,
        segment_id,
        from_cutoff,
        to_cutoff,
        count(*) as users,
        sum(answered_turns) as turns,
        sum(answered_turns * answered_turns) as turns_squared
    from {{ ref('int_segment_days') }}
    where answered_turns > 0
    group by all
),

arms as (
    select
        spans.analysis_id,
        cutoffs.cutoff,
        spans.arm_index,
        spans.segment_id,
        sum(spans.users)::bigint as users,
        sum(spans.turns)::bigint as turns,
        sum(spans.turns_squared)::double as turns_squared
    from spans
    inner join {{ ref('int_stale_cutoffs') }} as cutoffs
        on spans.analysis_id = cutoffs.analysis_id and cutoffs.cutoff between spans.from_cutoff and spans.to_cutoff
    group by all
),

wanted as (
    select
        arms.*,
        quantiles.metric_index,
        quantiles.share,
        'value' as point,
        {{ rank_of('quantiles.share', 'arms.turns') }} as rank
    from arms
    inner join {{ source('plan', 'quantiles') }} as quantiles on arms.analysis_id = quantiles.analysis_id
),

found as (
    {{ latency_at_rank('wanted') }}
)

select * from found
