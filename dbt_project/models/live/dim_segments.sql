{% set most_values = 20 %}

with
labelled as (
    select
        members.analysis_id,
        members.unit_key,
        members.arm_index,
        members.day,
        dimensions.dimension_index,
        coalesce({{ item_at('members.attributes', 'dimensions.position') }}, '(none)') as label
    from ({{ stale_members() }}) as members
    inner join {{ source('plan', 'dimensions') }} as dimensions on members.analysis_id = dimensions.analysis_id
),

ranked as (
    select
        analysis_id,
        dimension_index,
        label,
        row_number() over (partition by analysis_id, dimension_index order by count(*) desc, label) as place
    from labelled
    group by analysis_id, dimension_index, label
)

select
    analysis_id,
    dimension_index,
    labelled.unit_key,
    labelled.arm_index,
    labelled.day,
    (100 * dimension_index + least(ranked.place, {{ most_values + 1 }}))::int as segment_id,
    case when ranked.place <= {{ most_values }} then label else '(other)' end as label
from labelled
inner join ranked using (analysis_id, dimension_index, label)
union all
select analysis_id, null as dimension_index, unit_key, arm_index, day, 0 as segment_id, null as label
from labelled
where dimension_index = 0
