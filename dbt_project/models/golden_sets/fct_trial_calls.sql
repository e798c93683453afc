select
    trials.golden_set_id,
    trials.trial_id,
    trials.arm_index,
    trials.case_id,
    calls.ts_us,
    calls.tool,
    calls.is_ok,
    calls.effect,
    {{ further_text('calls.further', 'arguments') }} as arguments,
    {{ further_text('calls.further', 'result') }} as result
from {{ ref('fct_trials') }} as trials
inner join {{ ref('stg_tool_calls') }} as calls on trials.invocation_key = calls.invocation_key
