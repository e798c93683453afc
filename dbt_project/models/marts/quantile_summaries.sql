{% set points = {
    'low': rank_of('share / (share + (1 - share) * odds_reach)', 'items'),
    'high': rank_of('share / (share + (1 - share) / odds_reach)', 'items'),
    'previous': 'first_rank - 1',
    'next': 'last_rank + 1',
} %}

with
{{ histogram_steps() }},

-- The bounds lie evenly on the scale of log odds, on which a long tail is nearly straight.
quantiles as (
    select
        *,
        case
            when 1.959964 * share_se < least(share, 1 - share) then exp(1.959964 * share_se / share / (1 - share))
        end as odds_reach
    from {{ ref('fct_quantiles') }}
    where {{ is_stale('analysis_id', 'day') }}
),

wanted as (
    {% for point, rank in points.items() %}
    select
        analysis_id, day, metric_index, measure_index, arm_index, segment_id,
        '{{ point }}' as point, {{ rank }} as rank
    from quantiles
    {{ 'union all' if not loop.last }}
    {% endfor %}
),

found as (
    {{ value_at_rank('wanted') }}
)

select
    analysis_id,
    day,
    metric_index,
    arm_index,
    segment_id,
    quantiles.users,
    quantiles.evenness,
    quantiles.value,
    min(case when found.point = 'low' then found.value end) as low,
    min(case when found.point = 'high' then found.value end) as high,
    min(nullif(abs(found.value - quantiles.value), 0)) as step
from quantiles
left join found using (analysis_id, day, metric_index, arm_index, segment_id)
group by all
