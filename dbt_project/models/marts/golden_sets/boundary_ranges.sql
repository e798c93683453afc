with

boundaries as (
    select * from {{ source('plan', 'boundaries') }}
),

measured as (
    select
        boundaries.golden_set_id,
        boundaries.name,
        case boundaries.name
            when 'steps' then trials.tool_calls
            when 'model_calls' then trials.model_calls
            when 'tokens' then trials.input_tokens + trials.output_tokens
            when 'latency_ms' then trials.latency_ms
            when 'input_length' then length(trials.input)
            when 'output_length' then length(trials.output)
        end as value
    from {{ ref('fct_trial_results') }} as trials
    inner join boundaries on trials.golden_set_id = boundaries.golden_set_id
    union all
    select
        boundaries.golden_set_id,
        boundaries.name,
        {{ item_at('calls.arguments', 'boundaries.position') }} as value
    from {{ ref('stg_tool_calls') }} as calls
    inner join {{ ref('fct_trials') }} as trials on calls.invocation_key = trials.invocation_key
    inner join boundaries
        on trials.golden_set_id = boundaries.golden_set_id and {{ folded('calls.tool') }} = boundaries.tool
)

select
    golden_set_id,
    name,
    min(value) as lowest,
    max(value) as highest
from measured
where value is not null
group by all
