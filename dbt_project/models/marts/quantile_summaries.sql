{% set points = {
    'low': rank_of('share / (share + (1 - share) * odds_reach)', 'turns'),
    'high': rank_of('share / (share + (1 - share) / odds_reach)', 'turns'),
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
    select analysis_id, day, metric_index, arm_index, segment_id, '{{ point }}' as point, {{ rank }} as rank
    from quantiles
    {{ 'union all' if not loop.last }}
    {% endfor %}
),

found as (
    {{ latency_at_rank('wanted') }}
)

select
    analysis_id,
    day,
    metric_index,
    arm_index,
    segment_id,
    quantiles.users,
    quantiles.latency_us / 1e3 as value_ms,
    min(case when found.point = 'low' then found.latency_us end) / 1e3 as low_ms,
    min(case when found.point = 'high' then found.latency_us end) / 1e3 as high_ms,
    min(nullif(abs(found.latency_us - quantiles.latency_us), 0)) / 1e3 as step_ms
from quantiles
left join found using (analysis_id, day, metric_index, arm_index, segment_id)
group by all
