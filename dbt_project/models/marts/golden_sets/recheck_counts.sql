select
    golden_set_id,
    arm_index,
    case_id,
    count(score) as scored,
    count(case when score >= pass_mark then 1 end) as passes
from {{ ref('fct_trial_results') }}
where recheck is not null
group by all
