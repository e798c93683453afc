with

wanted as (
    select * from {{ ref('stg_file_slots') }}
    where problem is distinct from 'excluded'
),

files as (
    select
        file_id,
        sum(case when slot is null then row_count else 0 end) as undated,
        sum(case when slot is null then 0 else row_count end) as dated
    from wanted
    group by all
),

-- A row without a usable time is spread as the rest of its file is. It keeps a null slot when there is no rest.
slots as (
    select
        slots.log,
        slots.slot,
        0 as distinct_rows,
        slots.row_count * (1 + coalesce(files.undated / nullif(files.dated, 0), 0)) as delivered_rows,
        slots.row_count
        * ((slots.problem is not null)::int + coalesce(files.undated / nullif(files.dated, 0), 0)) as unusable_rows
    from wanted as slots
    inner join files on slots.file_id = files.file_id
    where slots.slot is not null or files.dated = 0
    union all
    select log, slot, row_count as distinct_rows, 0 as delivered_rows, 0 as unusable_rows
    from {{ ref('fct_log_volumes') }}
),

totals as (
    select
        log,
        slot,
        sum(distinct_rows) as distinct_rows,
        sum(delivered_rows) as delivered_rows,
        sum(unusable_rows) as unusable_rows
    from slots
    group by all
),

dated as (
    select totals.*, days.analysis_id, days.day
    from totals
    inner join {{ source('plan', 'volume_days') }} as days on totals.slot between days.first_slot and days.last_slot
    union all
    select totals.*, analyses.analysis_id, null as day
    from totals
    cross join {{ source('plan', 'analyses') }} as analyses
    where totals.slot is null
)

select
    analysis_id,
    log,
    day,
    sum(distinct_rows)::bigint as distinct_rows,
    sum(delivered_rows)::double as delivered_rows,
    sum(unusable_rows)::double as unusable_rows
from dated
group by all
