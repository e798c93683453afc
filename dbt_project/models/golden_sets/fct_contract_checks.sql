with

traces as (
    select
        *,
        invocation_key is not null
        and {{ is_traced('arm') }}
        and (sum(tool_calls) over arm > 0 or sum(tool_calls) over (partition by golden_set_id) = 0)
        and exists (
            select 1 from {{ ref('stg_delivered_rows') }} as delivered
            where delivered.log = 'tool_calls'
        ) as is_traced,
        true as has_tool_log,
        calls_without_cost > 0 or unpriced_model is not null as lacks_cost,
        -- A trial may say nothing. When most of an arm's do, the outputs were not logged.
        output is not null or avg(case when is_ok then (output is not null)::int end) over arm >= 0.5 as has_output
    from {{ ref('fct_trial_results') }}
    window arm as (partition by golden_set_id, arm_index)
),

used_tools as (
    select traces.trial_id, calls.tool, min(calls.ts_us) as first_us
    from ({{ named_calls() }}) as calls
    inner join traces on calls.invocation_key = traces.invocation_key
    where traces.golden_set_id in (select rules.golden_set_id from {{ source('plan', 'contract_tools') }} as rules)
    group by all
),

broken_outputs as (
    select traces.trial_id, breaches.contract_index
    from traces
    inner join {{ source('plan', 'output_breaches') }} as breaches
        on traces.golden_set_id = breaches.golden_set_id and breaches.output_md5 = md5(coalesce(traces.output, ''))
    where traces.is_ok and traces.has_output
),

{{ contract_steps(['trial_id'], 'golden_set_id', source('plan', 'contracts'), source('plan', 'contract_tools')) }}

select
    golden_set_id,
    trial_id,
    arm_index,
    case_id,
    contract_index,
    is_hard,
    is_broken,
    lacks_calls or lacks_output as is_unchecked
from checks
