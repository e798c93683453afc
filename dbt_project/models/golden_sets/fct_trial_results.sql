with

trials as (
    select * from {{ ref('fct_trials') }}
),

grades as (
    select * from {{ ref('fct_grades') }}
),

{{ trace_steps('trials') }}

select
    trials.trial_id,
    {% for name in [
        'golden_set_id', 'arm_index', 'case_id', 'invocation_key', 'ts_us', 'is_ok', 'latency_ms',
        'input', 'expected_output', 'output', 'variant_digest', 'code_digest', 'draw', 'draw_prior',
        'is_first_draw', 'recheck', 'retries', 'queue_ms', 'saw_later_state'
    ] %}
    trials.{{ name }},
    {% endfor %}
    {% for name in ['tools', 'tools_ok', 'is_unsupported', 'is_violation', 'has_effect', 'is_escalated'] %}
    tool_traces.{{ name }},
    {% endfor %}
    coalesce(trials.status like '%time%out%' or trials.status like '%deadline%', false) as is_timed_out,
    chosen.score is not null or chosen.is_out_of_range or chosen.grader != 'trials.score' as was_graded,
    {% for name in ['input_tokens', 'output_tokens', 'cached_tokens', 'cost_usd', 'unpriced_model'] %}
    model_traces.{{ name }},
    {% endfor %}
    {% for name in ['tool_calls', 'tool_errors', 'model_calls', 'calls_without_tokens', 'calls_without_cost'] %}
    coalesce({{ 'tool' if name.startswith('tool') else 'model' }}_traces.{{ name }}, 0) as {{ name }},
    {% endfor %}
    trials.invocation_key is not null
    and count(*) over (partition by trials.golden_set_id, trials.invocation_key) > 1
    and (
        coalesce(tool_traces.tool_calls, model_traces.model_calls, trusted.score) is not null
        or chosen.grader != 'trials.score'
    ) as is_shared,
    trusted.score as trusted_score,
    case when trials.is_ok then chosen.score else 0 end as score,
    coalesce(chosen.is_out_of_range, false) as is_out_of_range,
    case when trials.is_ok then chosen.rationale else concat_ws(': ', trials.status, trials.rationale) end as rationale,
    designs.pass_mark
from trials
inner join {{ source('plan', 'golden_sets') }} as designs on trials.golden_set_id = designs.golden_set_id
left join grades as chosen on trials.trial_id = chosen.trial_id and chosen.is_chosen
left join grades as trusted on trials.trial_id = trusted.trial_id and trusted.is_trusted
left join tool_traces on trials.invocation_key = tool_traces.invocation_key
left join model_traces on trials.invocation_key = model_traces.invocation_key
