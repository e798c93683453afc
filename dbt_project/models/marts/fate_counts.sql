with
outcomes as (
    select * from {{ ref('fct_outcomes') }}
    where fate is not null and row_day >= 0 and {{ is_stale_filed('scope_id', 'filed_day') }}
)

select
    scope_id,
    filed_day,
    row_day,
    look_day,
    log,
    arm,
    fate,
    null::string as event,
    min(first_us) as first_us,
    sum(row_count)::bigint as row_count
from {{ ref('fct_turn_fates') }}
where {{ is_stale_filed('scope_id', 'filed_day') }}
group by all
union all
select
    scope_id,
    filed_day,
    row_day,
    look_day,
    'outcomes' as log,
    arm,
    fate,
    case when session_day is not null then event end as event,
    min(ts_us) as first_us,
    count(*) as row_count
from outcomes
group by all
