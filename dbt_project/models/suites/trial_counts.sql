select
    suites.suite_id,
    trials.arm,
    count(*) as delivered,
    {% for status in ['shed', 'expired'] %}
    count(
        case
            when
                trials.status = '{{ status }}'
                and trials.ts_us between coalesce(suites.from_us, 0) and coalesce(suites.until_us - 1, trials.ts_us)
                then 1
        end
    ) as {{ status }},
    {% endfor %}
    count(trials.problem) as unusable
from {{ source('raw', 'trials') }} as trials
inner join {{ source('plan', 'suites') }} as suites on coalesce(trials.experiment, suites.logged_as) = suites.logged_as
group by all
