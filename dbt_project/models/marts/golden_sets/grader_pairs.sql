select
    trials.golden_set_id,
    grades.grader,
    trials.arm_index,
    trials.case_id,
    grades.score,
    trials.trusted_score,
    count(*) as trials
from {{ ref('fct_grades') }} as grades
inner join {{ ref('fct_trial_results') }} as trials on grades.trial_id = trials.trial_id
where
    trials.trusted_score is not null
    and not grades.is_trusted
    and (grades.grader != 'trials.score' or grades.score is not null or grades.is_chosen)
group by all
