{{ config(pre_hook="{{ drop_stale_cutoffs() }}") }}

{% set parts = ['numerator', 'denominator'] %}

with

sizes as (
    select
        caps.*,
        {% for part in parts %}
        abs({{ pick_sum('sums', 'ratios.' ~ part) }})::double as {{ part }},
        {% endfor %}
        cutoffs.cutoff
    from {{ ref('int_user_days') }} as sums
    inner join {{ source('plan', 'caps') }} as caps on sums.analysis_id = caps.analysis_id
    inner join {{ source('plan', 'ratios') }} as ratios
        on caps.analysis_id = ratios.analysis_id and caps.metric_index = ratios.metric_index
    inner join {{ ref('int_stale_cutoffs') }} as cutoffs
        on sums.analysis_id = cutoffs.analysis_id and cutoffs.cutoff between sums.from_cutoff and sums.to_cutoff
),

-- Among the users of all arms whose sum is not 0, or a quantile of rare purchases would be 0 and erase them all.
ranked as (
    select
        {% for part in parts %}
        row_number() over (partition by analysis_id, metric_index, cutoff order by {{ part }} desc) as {{ part }}_place,
        count_if({{ part }} > 0) over (partition by analysis_id, metric_index, cutoff) as {{ part }}_users,
        {% endfor %}
        *
    from sizes
),

capped as (
    select
        {% for part in parts %}
        max(
            case
                when {{ part }}_place = {{ part }}_users + 1 - {{ rank_of('share', part ~ '_users') }} then {{ part }}
            end
        ) over (partition by analysis_id, metric_index, cutoff) as {{ part }}_quantile,
        {% endfor %}
        *
    from ranked
)

select
    analysis_id,
    cutoff,
    metric_index,
    coalesce(value, nullif(numerator_quantile, 0)) as numerator_cap,
    nullif(denominator_quantile, 0) as denominator_cap,
    count_if(numerator > coalesce(value, numerator_quantile) or denominator > denominator_quantile) as capped_users
from capped
group by all
