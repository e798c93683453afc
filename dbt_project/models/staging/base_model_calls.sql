with
delivered as (
    {{ every_call('model_calls') }}
),

-- Names are matched once each, and not once for each call.
models as (
    select
        model_version,
        regexp_replace(model_version, '[-@]20[0-9]{2}-?(0[1-9]|1[0-2])-?(0[1-9]|[12][0-9]|3[01])$', '') as undated
    from {{ source('raw', 'model_calls') }}
    group by model_version
),

-- A model has the prices under its name, or else under that name without its date, or else under "*".
model_prices as (
    select models.model_version, prices.*
    from models
    inner join {{ source('plan', 'prices') }} as prices on prices.model in (models.model_version, models.undated, '*')
    qualify rank() over (
        partition by models.model_version order by prices.model = '*', length(prices.model) desc
    ) = 1
),

-- No model answers without input, so such a 0 stands for a count that was not reported, as in many streams.
flagged as (
    select
        *,
        coalesce(is_ok and model_version is not null and input_tokens = 0, false) as has_false_zero,
        -- A call that was cut off is billed for tokens that were never reported.
        coalesce(status = 'unfinished', false) as is_unfinished,
        case
            when service_tier not in ('default', 'auto', 'on_demand', 'standard_only') then service_tier else 'standard'
        end as tier
    from delivered
),

calls as (
    select
        invocation_key,
        copy,
        doubt,
        is_placed,
        slot,
        ts_us,
        model_version,
        is_ok,
        attributes,
        call_id,
        own_invocation_id,
        logged_status,
        further,
        service_tier,
        tier,
        reasoning_tokens,
        is_unfinished,
        case when not has_false_zero then input_tokens end as known_input_tokens,
        cached_tokens as known_cached_tokens,
        cache_write_tokens as known_cache_write_tokens,
        output_tokens as logged_output_tokens,
        case when not (has_false_zero and cost_usd = 0) then cost_usd end as logged_cost_usd,
        coalesce(input_tokens, 0) as input_tokens,
        coalesce(cached_tokens, 0) as cached_tokens,
        coalesce(cache_write_tokens, 0) as cache_write_tokens,
        coalesce(output_tokens, 0) as output_tokens,
        is_unfinished or (is_ok and (input_tokens is null or has_false_zero)) as lacks_input
    from flagged
),

priced as (
    select /*+ broadcast(prices) */
        calls.*,
        prices.model = '*' as is_default,
        -- An answer has tokens, unless it is an embedding. A stream that reports none often logs 0.
        calls.is_ok and calls.output_tokens = 0
        and (calls.logged_output_tokens is null or calls.model_version is not null)
        and not coalesce(prices.output = 0 or lower(calls.model_version) like '%embed%', false) as has_unseen_output,
        -- Gateways log a cost of 0 for a model that they do not know.
        calls.input_tokens + calls.output_tokens > 0 and (
            calls.logged_cost_usd is null
            or (calls.logged_cost_usd = 0 and calls.model_version is not null and prices.model is null)
        ) as needs_price,
        (calls.input_tokens - calls.cached_tokens - calls.cache_write_tokens) * prices.input as input_micro_usd,
        calls.cached_tokens * prices.cached_input as cached_micro_usd,
        calls.cache_write_tokens * prices.cache_write as cache_write_micro_usd,
        calls.output_tokens * prices.output as output_micro_usd,
        (input_micro_usd + cached_micro_usd + cache_write_micro_usd + output_micro_usd) / 1e6 as token_cost_usd
    from calls
    left join model_prices as prices
        on
            calls.model_version is not distinct from prices.model_version
            and calls.tier = prices.tier
            and calls.ts_us >= prices.first_us
            and calls.ts_us < prices.end_us
            and calls.input_tokens >= prices.least_input_tokens
            and calls.input_tokens < prices.end_input_tokens
)

select
    *,
    is_unfinished or has_unseen_output as lacks_output,
    case when not has_unseen_output then logged_output_tokens end as known_output_tokens,
    -- Beside tokens that have a price, a 0 may be a cache's answer or a cost that was not worked out.
    case
        when logged_cost_usd is null then lacks_input or is_unfinished or has_unseen_output
        else coalesce(logged_cost_usd = 0 and model_version is not null and token_cost_usd > 0, false)
    end as lacks_cost,
    case
        when needs_price and token_cost_usd is null
            then coalesce(model_version, '') || if(tier = 'standard', '', ' with service_tier: ' || tier)
    end as missing_price,
    case when needs_price then token_cost_usd else coalesce(logged_cost_usd, 0) end as cost_usd,
    case when needs_price and token_cost_usd is not null then input_tokens end as priced_input_tokens,
    needs_price and coalesce(is_default, false) as has_default_price
from priced
