with
graded as (
    select trial_id, array_agg(grader) as graders
    from {{ ref('fct_grades') }}
    where score is not null
    group by all
)

select
    trials.golden_set_id,
    trials.trial_id,
    trials.invocation_id,
    trials.arm,
    trials.case_id,
    trials.input,
    trials.expected_output,
    trials.output,
    trials.is_ok,
    results.tools,
    results.tools_ok,
    graded.graders
from {{ ref('fct_trials') }} as trials
inner join {{ ref('fct_trial_results') }} as results on trials.trial_id = results.trial_id
left join graded on trials.trial_id = graded.trial_id
