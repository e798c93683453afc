select
    results.golden_set_id,
    results.arm_index,
    results.case_id,
    logged.trial,
    logged.invocation_id,
    {{ as_timestamp('results.ts_us') }} as logged_at,
    logged.status,
    results.score,
    results.latency_ms,
    results.model_calls,
    results.tool_calls,
    results.tool_errors::bigint as tool_errors,
    results.input_tokens::bigint as input_tokens,
    results.output_tokens::bigint as output_tokens,
    case when results.unpriced_model is null then results.cost_usd end as cost_usd,
    results.input,
    results.expected_output,
    results.output,
    results.rationale,
    results.invocation_key,
    logged.further
from {{ ref('fct_trial_results') }} as results
inner join {{ ref('fct_trials') }} as logged on results.trial_id = logged.trial_id
