select
    trials.golden_set_id,
    trials.arm_index,
    calls.model_version,
    bool_or(calls.has_default_price) as has_default_price,
    max(calls.priced_input_tokens) as most_input_tokens,
    min(calls.ts_us) as first_us,
    max(calls.ts_us) as last_us
from {{ ref('fct_trials') }} as trials
inner join {{ ref('stg_model_calls') }} as calls on trials.invocation_key = calls.invocation_key
where calls.priced_input_tokens is not null
group by all
