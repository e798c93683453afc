with
days as (
    select * from {{ source('plan', 'looks') }}
    where has_quantiles and is_backtest
)

select analysis_id, members.user_id, turns.latency_us
from ({{ latencies('days') }}) as turns
inner join {{ ref('dim_members') }} as members using (analysis_id, user_key)
