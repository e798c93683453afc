{% do read_by_measures() %}

with
days as (
    select * from ({{ stale_analysis_days() }}) as stale
    where day >= 0
),

members as (
    {{ stale_members() }}
),

given as (
    {% for query in var('value_queries') %}
    select * from ({{ query }}) as compiled
    union all
    {% endfor %}
    select analysis_id, day, unit_key, '' as measure, 0::double as value, 0 as bin
    from members
    semi join days using (analysis_id)
    where false
)

select
    given.*,
    members.arm_index
from given
inner join members on given.analysis_id = members.analysis_id and given.unit_key = members.unit_key
where given.value is not null
