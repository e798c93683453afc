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
