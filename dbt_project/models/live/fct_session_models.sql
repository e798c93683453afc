with
turns as (
    select * from {{ ref('fct_turns') }}
    where is_counted and day >= 0 and {{ is_stale('scope_id', 'day') }}
)

select
    turns.scope_id,
    turns.day,
    turns.unit_key,
    turns.closes_us,
    calls.model_version,
    count(calls.ts_us)::int as calls,
    (count(calls.ts_us) - count(calls.cost_usd))::int as unpriced_calls,
    bool_or(calls.has_default_price) as has_default_price,
    max(calls.priced_input_tokens) as most_priced_input_tokens,
    count_if(calls.lacks_input)::int as calls_without_input,
    count_if(calls.lacks_output)::int as calls_without_output,
    count_if((calls.lacks_input or calls.lacks_output) and calls.logged_cost_usd is null)::int as calls_without_cost
from turns
-- As an outer join, so that DuckDB looks for these turns' calls before it prices them all.
left join {{ ref('stg_model_calls') }} as calls
    on turns.turn_key = calls.invocation_key and turns.closes_us > calls.ts_us
group by all
having count(calls.ts_us) > 0
