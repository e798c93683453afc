select
    scope_id,
    day,
    event,
    min(ts_us) as first_us,
    min(case when is_counted then session_day end) as first_session_day
from {{ ref('fct_outcomes') }}
where day >= 0 and {{ is_stale('scope_id', 'day') }}
group by all
