with
-- The days that are still open are included, for an early sign of harm.
days as (
    select stale.* from ({{ stale_analysis_days() }}) as stale
    inner join {{ source('plan', 'analyses') }} as analyses on stale.analysis_id = analyses.analysis_id
    where stale.day >= 0 and analyses.is_daily
),

ratios as (
    select ratios.*, days.day, caps.numerator_cap, caps.denominator_cap
    from {{ source('plan', 'ratios') }} as ratios
    inner join days on ratios.analysis_id = days.analysis_id
    left join {{ ref('metric_caps') }} as caps
        on ratios.analysis_id = caps.analysis_id and ratios.metric_index = caps.metric_index and days.day = caps.day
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
