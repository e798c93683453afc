{% set sums = ['score', 'passes', 'scored', 'errors', 'latency_ms', 'timed', 'cost_usd', 'tokens', 'tool_errors'] %}

with
designs as (
    select * from {{ source('plan', 'golden_sets') }}
),

results as (
    select * from {{ ref('fct_trial_results') }}
),

scaled_scores as (
    select
        scores.invocation_key,
        scores.grader,
        scores.score_id,
        scores.ts_us,
        designs.golden_set_id,
        case when scores.score between 0 and designs.max_score then scores.score / designs.max_score end as score
    from {{ usable('scores') }} as scores
    cross join designs
),

-- Each of the next two has the values that a trial would have, if another copy counted.
other_trials as (
    select distinct
        kept.trial_id,
        'trials' as log,
        other.is_ok,
        other.latency_ms,
        case
            when not other.is_ok then 0
            -- A failed trial has no grade on record, and might have had the best.
            when designs.grader != 'trials.score' then case when kept.is_ok then results.score else 1 end
            when other.score between 0 and designs.max_score then other.score / designs.max_score
        end as score,
        (
            other.output is distinct from kept.output
            or other.status is distinct from kept.status
            or other.latency_ms is distinct from kept.latency_ms
        ) as changes_trace
    from {{ ref('fct_trials') }} as kept
    inner join designs on kept.golden_set_id = designs.golden_set_id
    inner join results on kept.trial_id = results.trial_id
    inner join {{ source('raw', 'trials') }} as other
        on
            other.problem is null
            {% for part in trial_id_parts('kept') %}
            and ({{ part }}) is not distinct from ({{ trial_id_parts('other')[loop.index0] }})
            {% endfor %}
    where
        kept.copies > 1
        and kept.row_key is not null
        and other.ts_us >= coalesce(designs.from_us, 0)
        and other.ts_us < least(designs.future_us, coalesce(designs.until_us, designs.future_us))
        {% if var('copies').get('trials') %}
        -- The setting cannot choose between rows of one time.
        and other.ts_us = kept.ts_us
        {% endif %}
        and (
            {% for name in trial_values() %}
            {{ 'or' if not loop.first }} other.{{ name }} is distinct from kept.{{ name }}
            {% endfor %}
        )
),

other_scores as (
    select distinct
        results.trial_id,
        'scores' as log,
        results.is_ok,
        results.latency_ms,
        case when grades.is_chosen then tied.score else results.score end as score,
        false as changes_trace
    from {{ ref('fct_grades') }} as grades
    inner join results on grades.trial_id = results.trial_id
    inner join scaled_scores as tied
        on
            results.invocation_key = tied.invocation_key and results.golden_set_id = tied.golden_set_id
            and grades.grader = tied.grader and grades.ts_us = tied.ts_us
            and grades.score_id is null and tied.score_id is null
    left join {{ source('plan', 'golden_set_graders') }} as graders
        on grades.golden_set_id = graders.golden_set_id and grades.grader = graders.grader
    where (grades.is_chosen or grades.is_trusted or graders.is_deciding) and tied.score is distinct from grades.score
),

other_results as (
    select * from other_trials
    union all
    select * from other_scores
),

-- A conflicting call adds its own values, and takes away those of the row that it replaces.
signed_calls as (
    select
        'model_calls' as log,
        invocation_key,
        slot,
        ts_us,
        case when copy = 'replaced' then -1 else 1 end as direction,
        cost_usd,
        input_tokens + output_tokens as tokens,
        0 as tool_errors
    from {{ ref('base_model_calls') }}
    where copy in ('conflicting_copy', 'replaced')
    union all
    select
        'tool_calls' as log,
        invocation_key,
        slot,
        ts_us,
        case when copy = 'replaced' then -1 else 1 end as direction,
        0 as cost_usd,
        0 as tokens,
        (not is_ok)::int as tool_errors
    from {{ ref('base_repeated_tool_calls') }}
    where copy in ('conflicting_copy', 'replaced')
),

changes as (
    select
        other.trial_id,
        other.log,
        1 as copies,
        other.changes_trace,
        coalesce(other.score, 0) - coalesce(kept.score, 0) as score,
        coalesce((other.score >= kept.pass_mark)::int, 0) - coalesce((kept.score >= kept.pass_mark)::int, 0) as passes,
        (other.score is not null)::int - (kept.score is not null)::int as scored,
        kept.is_ok::int - other.is_ok::int as errors,
        coalesce(other.latency_ms, 0) - coalesce(kept.latency_ms, 0) as latency_ms,
        (other.latency_ms is not null)::int - (kept.latency_ms is not null)::int as timed,
        0 as cost_usd,
        0 as tokens,
        0 as tool_errors
    from other_results as other
    inner join results as kept on other.trial_id = kept.trial_id
    union all
    select
        results.trial_id,
        calls.log,
        count_if(calls.direction = 1) as copies,
        true as changes_trace,
        {% for name in sums[:6] %}
        0 as {{ name }},
        {% endfor %}
        case when count(calls.cost_usd) = count(*) then sum(calls.direction * calls.cost_usd) end as cost_usd,
        sum(calls.direction * calls.tokens) as tokens,
        sum(calls.direction * calls.tool_errors) as tool_errors
    from signed_calls as calls
    inner join results on calls.invocation_key = results.invocation_key
    group by results.trial_id, calls.log, calls.slot, calls.ts_us
)

select
    results.golden_set_id,
    results.arm_index,
    results.case_id,
    results.is_first_draw,
    results.trial_id::bigint as trial_id,
    changes.log,
    changes.copies::bigint as copies,
    {% for name in sums %}
    changes.{{ name }}::double as {{ name }},
    {% endfor %}
    changes.changes_trace
from changes
inner join results on changes.trial_id = results.trial_id
