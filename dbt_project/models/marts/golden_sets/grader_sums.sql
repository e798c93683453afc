select
    trials.golden_set_id,
    trials.arm_index,
    trials.case_id,
    grades.grader,
    trials.is_first_draw,
    count(grades.score) as scored,
    count(case when grades.score >= trials.pass_mark then 1 end) as passes,
    count(case when 1 - grades.score >= trials.pass_mark then 1 end) as losses,
    coalesce(sum(grades.score), 0)::double as score,
    count(case when grades.is_out_of_range then 1 end) as out_of_range
from {{ ref('fct_grades') }} as grades
inner join {{ ref('fct_trial_results') }} as trials on grades.trial_id = trials.trial_id
where grades.grader != 'trials.score' and trials.recheck is null
group by all
