with

trials as (
    select
        *,
        -- A trial may make no call or say nothing. When most of an arm's do, they were not logged or do not join.
        invocation_key is not null
        and (
            tool_calls + model_calls > 0
            or avg(case when is_ok then sign(tool_calls + model_calls) end) over arm >= 0.5
        )
        and (sum(tool_calls) over arm > 0 or sum(tool_calls) over (partition by golden_set_id) = 0)
        and exists (
            select 1 from {{ ref('stg_delivered_rows') }} as delivered
            where delivered.log = 'tool_calls'
        ) as is_traced,
        output is not null or avg(case when is_ok then (output is not null)::int end) over arm >= 0.5 as has_outputs
    from {{ ref('fct_trial_results') }}
    window arm as (partition by golden_set_id, arm_index)
),

tool_rules as (
    select
        trials.trial_id,
        rules.contract_index,
        bool_or(
            case rules.rule
                when 'requires' then trials.is_ok and trials.is_traced and used.tool is null
                when 'forbids' then used.tool is not null
                else used.first_us < coalesce(earlier.first_us, used.first_us + 1)
            end
        ) as is_broken,
        bool_or(used.first_us = earlier.first_us) as is_tied
    from trials
    inner join {{ source('plan', 'contract_tools') }} as rules on trials.golden_set_id = rules.golden_set_id
    left join {{ ref('fct_trial_tools') }} as used on trials.trial_id = used.trial_id and rules.tool = used.tool
    left join {{ ref('fct_trial_tools') }} as earlier
        on trials.trial_id = earlier.trial_id and rules.earlier_tool = earlier.tool
    group by all
)

select
    trials.golden_set_id,
    trials.trial_id,
    trials.arm_index,
    trials.case_id,
    contracts.contract_index,
    contracts.is_hard,
    coalesce(
        tool_rules.is_broken
        or (trials.is_ok and trials.has_outputs and outputs.output_md5 is not null)
        or trials.tool_calls > contracts.max_steps
        or trials.cost_usd > contracts.max_cost_usd
        or trials.latency_ms > contracts.max_latency_ms,
        false
    ) as is_broken,
    trials.is_ok and (
        (contracts.reads_tools and not trials.is_traced)
        or coalesce(tool_rules.is_tied, false)
        or (contracts.reads_output and not trials.has_outputs)
        or (
            contracts.max_cost_usd is not null
            and (trials.model_calls = 0 or trials.calls_without_cost > 0 or trials.unpriced_model is not null)
        )
    )
    or (
        contracts.max_latency_ms is not null and trials.latency_ms is null
        and (trials.is_ok or trials.is_timed_out)
    ) as is_unchecked
from trials
inner join {{ source('plan', 'contracts') }} as contracts on trials.golden_set_id = contracts.golden_set_id
left join tool_rules on trials.trial_id = tool_rules.trial_id and contracts.contract_index = tool_rules.contract_index
left join {{ source('plan', 'output_breaches') }} as outputs
    on
        contracts.golden_set_id = outputs.golden_set_id
        and contracts.contract_index = outputs.contract_index
        and outputs.output_md5 = md5(coalesce(trials.output, ''))
