select
    designs.golden_set_id,
    trials.arm,
    count(*) as delivered,
    {% for status in ['shed', 'expired'] %}
    count(
        case
            when
                trials.status = '{{ status }}'
                and trials.ts_us between coalesce(designs.from_us, 0) and coalesce(designs.until_us - 1, trials.ts_us)
                then 1
        end
    ) as {{ status }},
    {% endfor %}
    count(trials.problem) as unusable
from {{ source('raw', 'trials') }} as trials
inner join {{ source('plan', 'golden_sets') }} as designs
    on coalesce(trials.experiment, designs.logged_as) = designs.logged_as
where trials.problem is distinct from 'excluded'
group by all
