with

breaches as (
    select
        trial_id,
        bool_or(is_broken and is_hard) as breaks_hard,
        bool_or(is_broken and not is_hard) as breaks_soft,
        bool_or(is_unchecked and not is_hard) as misses_soft
    from {{ ref('fct_contract_checks') }}
    group by all
),

-- Only failing cases are checked again, so those trials would flatter the rates.
sampled as (
    select *, if(recheck is null, 'trials', 'rechecks') as sample_name from {{ ref('fct_trial_results') }}
    union all
    select *, 'draws' as sample_name from {{ ref('fct_trial_results') }}
    where is_first_draw
),

-- The trial to show is the one whose score is nearest the case's mean.
trials as (
    select *, abs(score - avg(score) over (partition by golden_set_id, sample_name, arm_index, case_id)) as distance
    from sampled
    left join breaches using (trial_id)
),

placed as (
    select
        *,
        row_number() over (
            partition by golden_set_id, sample_name, arm_index, case_id
            order by round(distance, 9) nulls last, score, trial_id
        ) = 1 as is_shown
    from trials
)

select
    golden_set_id,
    sample_name,
    arm_index,
    case_id,
    count(*) as trials,
    count(score) as scored,
    count(latency_ms) as timed,
    count(score - trusted_score) as labelled,
    {% for name, condition in [
        ('errors', 'not is_ok'),
        ('retried', 'retries > 0'),
        ('passes', 'score >= pass_mark'),
        ('out_of_range', 'is_out_of_range'),
        ('without_calls', 'is_ok and model_calls = 0'),
        ('failed_without_calls', 'not is_ok and model_calls = 0'),
        ('sharing_an_id', 'is_shared'),
        ('completed', 'is_ok'),
        ('graded', 'was_graded'),
        ('unsupported', 'is_unsupported'),
        ('policy_violations', 'is_violation'),
        ('effects', 'has_effect'),
        ('escalations', 'is_escalated'),
        ('saw_later_state', 'saw_later_state > 0'),
        ('hard_violations', 'breaks_hard'),
        ('soft_violations', 'breaks_soft'),
        ('soft_unchecked', 'misses_soft and not breaks_soft'),
    ] %}
    count(case when {{ condition }} then 1 end) as {{ name }},
    {% endfor %}
    {% for name, value in [
        ('score', 'score'),
        ('latency_ms', 'latency_ms'),
        ('cost_usd', 'cost_usd'),
        ('tokens', 'input_tokens + output_tokens'),
        ('model_calls', 'model_calls'),
        ('calls_without_tokens', 'calls_without_tokens'),
        ('calls_without_cost', 'calls_without_cost'),
        ('tool_calls', 'tool_calls'),
        ('tool_errors', 'tool_errors'),
        ('labelled_score', 'case when trusted_score is not null then score end'),
        ('labelled_passes', 'case when trusted_score is not null then (score >= pass_mark)::int end'),
        ('score_correction', 'trusted_score - score'),
        ('pass_correction', '(trusted_score >= pass_mark)::int - (score >= pass_mark)::int'),
    ] %}
    coalesce(sum({{ value }}), 0)::double as {{ name }},
    {% endfor %}
    {% for name in ['input', 'expected_output', 'output', 'rationale'] %}
    min(
        case when is_shown then left({{ name }}, 2000) || if(length({{ name }}) > 2000, ' [cut]', '') end
    ) as {{ name }},
    {% endfor %}
    min(unpriced_model) as unpriced_model,
    min(variant_digest) as variant_digest,
    min(code_digest) as code_digest,
    max(queue_ms) as queue_ms,
    min(draw) as draw,
    min(draw_prior) as draw_prior,
    min(case when is_shown then ts_us end) as shown_us,
    max(ts_us) as newest_us
from placed
group by all
