with
delivered as (
    {{ each_once('model_calls', 'invocation_key', ref('base_repeated_model_calls')) }}
),

calls as (
    select
        invocation_key,
        slot,
        ts_us,
        model_version,
        is_ok,
        cost_usd as logged_cost_usd,
        coalesce(input_tokens, 0) as input_tokens,
        coalesce(cached_tokens, 0) as cached_tokens,
        coalesce(output_tokens, 0) as output_tokens,
        is_ok and input_tokens is null as lacks_input,
        is_ok and output_tokens is null as lacks_output
    from delivered
)

select
    calls.*,
    case
        when calls.logged_cost_usd is not null then calls.logged_cost_usd
        when calls.input_tokens + calls.output_tokens = 0 then 0
        else (
            (calls.input_tokens - calls.cached_tokens) * coalesce(own.input, other.input)
            + calls.cached_tokens * coalesce(own.cached_input, other.cached_input)
            + calls.output_tokens * coalesce(own.output, other.output)
        ) / 1e6
    end as cost_usd
from calls
left join {{ source('plan', 'prices') }} as own on calls.model_version = own.model_version
cross join {{ source('plan', 'default_price') }} as other
