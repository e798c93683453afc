{% set parts = ['numerator', 'denominator'] %}

with
capped_ratios as (
    select * from {{ source('plan', 'ratios') }}
    where cap_share is not null or cap_value is not null
),

looks as (
    select * from ({{ stale_looks() }}) as stale
    semi join capped_ratios using (analysis_id)
),

totals as (
    {{ running_totals('looks', var('ratio_positions')) }}
),

sizes as (
    select
        ratios.analysis_id,
        ratios.metric_index,
        ratios.cap_share,
        ratios.cap_value,
        {% for part in parts %}
        abs({{ ratio_part(part) }}) as {{ part }},
        {% endfor %}
        totals.day
    from totals
    inner join capped_ratios as ratios on totals.analysis_id = ratios.analysis_id
),

-- Among the users of all arms whose sum is not 0, or a quantile of rare purchases would be 0 and erase them all.
ranked as (
    select
        {% for part in parts %}
        row_number() over (partition by analysis_id, metric_index, day order by {{ part }} desc) as {{ part }}_place,
        count_if({{ part }} > 0) over (partition by analysis_id, metric_index, day) as {{ part }}_users,
        {% endfor %}
        *
    from sizes
),

capped as (
    select
        {% for part in parts %}
        max(
            case
                when {{ part }}_place = {{ part }}_users + 1 - {{ rank_of('cap_share', part ~ '_users') }}
                    then {{ part }}
            end
        ) over (partition by analysis_id, metric_index, day) as {{ part }}_quantile,
        {% endfor %}
        *
    from ranked
)

select
    analysis_id,
    day,
    metric_index,
    coalesce(cap_value, nullif(numerator_quantile, 0)) as numerator_cap,
    nullif(denominator_quantile, 0) as denominator_cap,
    count(
        case when numerator > coalesce(cap_value, numerator_quantile) or denominator > denominator_quantile then 1 end
    ) as capped_users
from capped
group by all
