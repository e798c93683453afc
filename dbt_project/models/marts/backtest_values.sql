with
days as (
    select * from {{ source('plan', 'looks') }}
    where has_quantiles and is_backtest
)

select analysis_id, measured.measure_index, members.user_id, measured.value
from ({{ values_on('days') }}) as measured
inner join {{ ref('dim_members') }} as members using (analysis_id, unit_key)
