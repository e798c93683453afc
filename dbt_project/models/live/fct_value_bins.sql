with
-- Segments are chosen anew on each run, so all their days are filed under the newest look.
days as (
    select * from ({{ counted_days() }}) as counted
    where
        analysis_id in (select quantiles.analysis_id from {{ source('plan', 'quantiles') }} as quantiles)
        and {{ is_stale('analysis_id', 'case when has_dimensions then last_cutoff else day end') }}
),

counted as (
    {{ values_on('days') }}
),

binned as (
    select
        counted.analysis_id,
        case when counted.segment_id = 0 then counted.day else analyses.last_cutoff end as day,
        counted.measure_index,
        counted.arm_index,
        counted.segment_id,
        counted.bin,
        count(*) as items
    from ({{ with_segments('counted') }}) as counted
    inner join {{ source('plan', 'analyses') }} as analyses on counted.analysis_id = analyses.analysis_id
    group by all
)

select * from binned
where {{ is_stale('analysis_id', 'day') }}
