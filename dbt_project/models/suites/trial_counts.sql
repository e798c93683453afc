select
    suites.suite_id,
    trials.arm,
    count(*) as delivered,
    count(trials.problem) as unusable
from {{ source('raw', 'trials') }} as trials
inner join {{ source('plan', 'suites') }} as suites on coalesce(trials.experiment, suites.logged_as) = suites.logged_as
group by all
