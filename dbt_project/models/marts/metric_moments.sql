with
looks as (
    {{ stale_looks() }}
),

pairs as (
    {{ user_pairs('looks') }}
)

select
    analysis_id,
    day,
    metric_index,
    arm_index,
    segment_id,
    count(*) as users,
    sum(numerator) as numerator,
    sum(denominator) as denominator,
    {{ means(pair_variables()) }} as means,
    {{ centred_products(pair_variables()) }} as centred_products,
    min(numerator / nullif(denominator, 0)) as lowest_ratio,
    max(numerator / nullif(denominator, 0)) as highest_ratio,
    {{ dominant_size('numerator') }} as dominant_numerator,
    {{ dominant_size('denominator') }} as dominant_denominator
from pairs
group by all
