with
looks as (
    select * from {{ source('plan', 'looks') }}
    where is_newest and is_backtest
),

pairs as (
    {{ user_pairs('looks') }}
)

select
    analysis_id,
    pairs.metric_index,
    members.user_id,
    pairs.numerator,
    {{ array_of(pair_variables()) }} as variables
from pairs
inner join {{ ref('dim_members') }} as members using (analysis_id, unit_key)
