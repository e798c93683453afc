with
looks as (
    {{ stale_looks() }}
),

ratios as (
    select ratios.*, looks.day, caps.numerator_cap, caps.denominator_cap
    from {{ source('plan', 'ratios') }} as ratios
    inner join looks on ratios.analysis_id = looks.analysis_id
    left join {{ ref('metric_caps') }} as caps
        on ratios.analysis_id = caps.analysis_id and ratios.metric_index = caps.metric_index and looks.day = caps.day
    where ratios.is_designed
),

uncapped as (
    select
        ratios.*,
        measures.arm_index,
        least(measures.days_since_exposure, 28) as age,
        {{ ratio_part('numerator') }} as numerator,
        {{ ratio_part('denominator') }} as denominator
    from {{ ref('fct_measures') }} as measures
    inner join ratios on measures.analysis_id = ratios.analysis_id and measures.day = ratios.day
),

pairs as (
    select
        analysis_id,
        day,
        metric_index,
        arm_index,
        age,
        {{ capped('numerator') }} as numerator,
        {{ capped('denominator') }} as denominator
    from uncapped
)

select
    analysis_id,
    day,
    metric_index,
    arm_index,
    age,
    count(*) as users,
    sum(numerator) as numerator,
    sum(denominator) as denominator,
    {{ centred_products(['numerator', 'denominator']) }} as centred_products
from pairs
group by all
