with
-- Segments are chosen anew on each run, so all their days are filed under the newest look.
days as (
    select looks.*, analyses.last_cutoff
    from {{ source('plan', 'looks') }} as looks
    inner join {{ source('plan', 'analyses') }} as analyses on looks.analysis_id = analyses.analysis_id
    where
        looks.has_quantiles
        and {{ is_stale('looks.analysis_id', 'case when has_dimensions then last_cutoff else looks.day end') }}
),

answered as (
    {{ latencies('days') }}
),

binned as (
    select
        turns.analysis_id,
        case when turns.segment_id = 0 then turns.day else analyses.last_cutoff end as day,
        turns.arm_index,
        turns.segment_id,
        turns.bin,
        count(*) as turns
    from ({{ with_segments('answered') }}) as turns
    inner join {{ source('plan', 'analyses') }} as analyses on turns.analysis_id = analyses.analysis_id
    group by all
)

select * from binned
where {{ is_stale('analysis_id', 'day') }}
