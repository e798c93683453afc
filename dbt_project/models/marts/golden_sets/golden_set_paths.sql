select distinct
    golden_set_id,
    case_id,
    tools
from {{ ref('fct_trial_results') }}
where invocation_key is not null
qualify sum(tool_calls + model_calls) over (partition by golden_set_id) > 0
