select
    trials.trial_id,
    {{ folded('calls.tool') }} as tool,
    min(calls.ts_us) as first_us
from {{ ref('stg_tool_calls') }} as calls
inner join {{ ref('fct_trials') }} as trials on calls.invocation_key = trials.invocation_key
where trials.golden_set_id in (select rules.golden_set_id from {{ source('plan', 'contract_tools') }} as rules)
group by all
