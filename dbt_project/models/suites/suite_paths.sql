select distinct
    suite_id,
    case_id,
    tools
from {{ ref('int_trial_results') }}
where invocation_key is not null
