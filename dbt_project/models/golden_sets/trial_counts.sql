select
    golden_sets.golden_set_id,
    trials.arm,
    count(*) as delivered,
    {% for status in ['shed', 'expired'] %}
    count(
        case
            when
                trials.status = '{{ status }}'
                and trials.ts_us between coalesce(golden_sets.from_us, 0) and coalesce(golden_sets.until_us - 1, trials.ts_us)
                then 1
        end
    ) as {{ status }},
    {% endfor %}
    count(trials.problem) as unusable
from {{ source('raw', 'trials') }} as trials
inner join {{ source('plan', 'golden_sets') }} as golden_sets on coalesce(trials.experiment, golden_sets.logged_as) = golden_sets.logged_as
group by all
