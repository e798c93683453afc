select
    scope_id,
    day,
    unit_key,
    closes_us,
    model_version,
    count(*)::int as calls,
    min(missing_price) as missing_price,
    bool_or(has_default_price) as has_default_price,
    max(priced_input_tokens) as most_priced_input_tokens,
    count_if(lacks_input)::int as calls_without_input,
    count_if(lacks_output)::int as calls_without_output,
    count_if(lacks_cost)::int as calls_without_cost
from {{ ref('fct_model_calls') }}
where is_counted and day >= 0 and {{ is_stale('scope_id', 'day') }}
group by all
