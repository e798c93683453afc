with
sizes as (
    select * from {{ ref('metric_moments') }}
    where
        segment_id = 0
        and coalesce(dominant_numerator, dominant_denominator) is not null
        and {{ is_stale('analysis_id', 'day') }}
),

looks as (
    select * from ({{ stale_looks() }}) as stale
    semi join sizes using (analysis_id, day)
),

pairs as (
    {{ user_pairs('looks') }}
),

dominant as (
    select
        {% for part in ['numerator', 'denominator'] %}
        case
            when abs(pairs.{{ part }}) >= sizes.dominant_{{ part }}
                then abs(pairs.{{ part }}) / (abs(pairs.{{ part }}) + abs(sizes.{{ part }} - pairs.{{ part }}))
        end as {{ part }}_share,
        {% endfor %}
        pairs.*
    from pairs
    inner join sizes using (analysis_id, day, metric_index, arm_index, segment_id)
)

select
    dominant.analysis_id,
    dominant.day,
    dominant.metric_index,
    dominant.arm_index,
    users.user_id,
    dominant.numerator_share,
    dominant.denominator_share,
    dominant.numerator,
    {{ array_of(pair_variables()) }} as variables
from dominant
inner join {{ ref('dim_members') }} as users
    on dominant.analysis_id = users.analysis_id and dominant.unit_key = users.unit_key
where coalesce(dominant.numerator_share, dominant.denominator_share) is not null
