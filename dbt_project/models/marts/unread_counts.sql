with
-- A row without a usable time takes the first time in its file.
unread as (
    select
        log,
        problem,
        row_count,
        coalesce(slot, min(slot) over (partition by file_id)) as slot
    from {{ ref('stg_file_slots') }}
    qualify problem is not null
),

dated as (
    select slots.scope_id, slots.row_day, unread.*
    from unread
    inner join {{ source('plan', 'row_slots') }} as slots on unread.slot = slots.slot
    where slots.role = 'test' and slots.row_day >= 0
    union all
    select scopes.scope_id, 0 as row_day, unread.*
    from unread
    cross join {{ source('plan', 'scopes') }} as scopes
    where unread.slot is null and scopes.role = 'test'
)

select scope_id, row_day, log, problem, sum(row_count)::bigint as row_count
from dated
group by all
