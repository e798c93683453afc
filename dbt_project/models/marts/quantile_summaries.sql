{{ config(pre_hook="{{ drop_stale_cutoffs() }}") }}

{% set points = {
    'low': rank_of('share / (share + (1 - share) * odds_reach)', 'turns'),
    'high': rank_of('share / (share + (1 - share) / odds_reach)', 'turns'),
    'previous': 'first_rank - 1',
    'next': 'last_rank + 1',
} %}

with

-- The bounds lie evenly on the scale of log odds, on which a long tail is nearly straight.
reaches as (
    select
        *,
        case
            when 1.959964 * share_se < least(share, 1 - share) then exp(1.959964 * share_se / share / (1 - share))
        end as odds_reach
    from {{ ref('int_quantile_errors') }}
),

wanted as (
    {% for point, rank in points.items() %}
    select analysis_id, metric_index, cutoff, arm_index, segment_id, '{{ point }}' as point, {{ rank }} as rank
    from reaches
    {{ 'union all' if not loop.last }}
    {% endfor %}
),

found as (
    {{ latency_at_rank('wanted') }}
)

select
    analysis_id,
    cutoff,
    metric_index,
    arm_index,
    segment_id,
    quantiles.users,
    quantiles.latency_us / 1e3 as value_ms,
    min(case when found.point = 'low' then found.latency_us end) / 1e3 as low_ms,
    min(case when found.point = 'high' then found.latency_us end) / 1e3 as high_ms,
    min(nullif(abs(found.latency_us - quantiles.latency_us), 0)) / 1e3 as step_ms
from {{ ref('int_quantile_errors') }} as quantiles
left join found using (analysis_id, metric_index, cutoff, arm_index, segment_id)
group by all
