with
turns as (
    select * from {{ ref('fct_turns') }}
    where is_counted and day >= 0 and {{ is_stale('scope_id', 'day') }}
)

select
    turns.scope_id,
    turns.day,
    turns.user_key,
    turns.closes_us,
    calls.model_version,
    count(*)::int as calls,
    count_if(calls.cost_usd is null)::int as unpriced_calls,
    count_if(calls.lacks_input)::int as calls_without_input,
    count_if(calls.lacks_output)::int as calls_without_output,
    count_if((calls.lacks_input or calls.lacks_output) and calls.logged_cost_usd is null)::int as calls_without_cost
from turns
inner join {{ ref('stg_model_calls') }} as calls
    on turns.turn_key = calls.invocation_key and turns.closes_us > calls.ts_us
group by all
