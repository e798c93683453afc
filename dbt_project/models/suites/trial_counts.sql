select
    suites.suite_id,
    trials.arm,
    count(*) as delivered,
    count(case when trials.status = 'shed' then 1 end) as shed,
    count(case when trials.status = 'expired' then 1 end) as expired,
    count(trials.problem) as unusable
from {{ source('raw', 'trials') }} as trials
inner join {{ source('plan', 'suites') }} as suites on coalesce(trials.experiment, suites.logged_as) = suites.logged_as
group by all
