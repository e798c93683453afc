with

-- Whole cases in a random order, so that arms can be permuted within them.
trials as (
    select * from {{ ref('fct_trial_results') }}
    where recheck is null
    qualify row_number() over (partition by golden_set_id, arm_index, case_id order by trial_id) <= 50
)

select
    golden_set_id,
    arm_index,
    case_id,
    trial_id,
    tools,
    tools_ok,
    is_ok,
    latency_ms,
    input_tokens,
    output_tokens,
    nullif(model_calls, 0) as model_calls,
    length(output) as output_length
from trials
qualify rank() over (partition by golden_set_id, arm_index order by md5(case_id)) <= 2000
