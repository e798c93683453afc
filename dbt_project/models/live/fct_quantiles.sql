{% set answered = 'totals.measure_' ~ var('answered_turns_position') %}

with
{{ histogram_steps() }},

wanted as (
    select
        bins.analysis_id,
        bins.day,
        bins.arm_index,
        bins.segment_id,
        quantiles.metric_index,
        quantiles.share,
        'value' as point,
        {{ rank_of('quantiles.share', 'sum(bins.turns)') }} as rank
    from bins
    inner join {{ source('plan', 'quantiles') }} as quantiles on bins.analysis_id = quantiles.analysis_id
    group by bins.analysis_id, bins.day, bins.arm_index, bins.segment_id, quantiles.metric_index, quantiles.share
),

quantiles as (
    {{ latency_at_rank('wanted') }}
),

slow_turns as (
    select latencies.* from ({{ latencies('days') }}) as latencies
    where latencies.latency_us >= (select min(quantiles.latency_us) from quantiles)
),

slow_users as (
    select
        quantiles.analysis_id,
        quantiles.day,
        quantiles.metric_index,
        quantiles.segment_id,
        slow.user_key,
        count_if(slow.latency_us > quantiles.latency_us)::double as slower,
        count(*)::double as as_slow
    from ({{ with_segments('slow_turns') }}) as slow
    inner join quantiles
        on
            slow.analysis_id = quantiles.analysis_id
            and slow.arm_index = quantiles.arm_index
            and slow.segment_id = quantiles.segment_id
            and slow.day <= quantiles.day
            and slow.latency_us >= quantiles.latency_us
    group by all
),

totals as (
    {{ running_totals('looks', [var('answered_turns_position')]) }}
),

users as (
    select
        totals.analysis_id,
        totals.day,
        metrics.metric_index,
        totals.arm_index,
        totals.user_key,
        {{ answered }} as turns,
        coalesce(segments.segment_id, 0) as segment_id
    from totals
    left join {{ ref('dim_segments') }} as segments
        on totals.analysis_id = segments.analysis_id and totals.user_key = segments.user_key and totals.is_newest
    inner join {{ source('plan', 'quantiles') }} as metrics on totals.analysis_id = metrics.analysis_id
    where {{ answered }} > 0
),

products as (
    select
        analysis_id,
        day,
        metric_index,
        users.arm_index,
        segment_id,
        {% for name in ['slower', 'as_slow'] %}
        sum(slow_users.{{ name }} * slow_users.{{ name }}) as {{ name }}_squared,
        sum(slow_users.{{ name }} * users.turns) as {{ name }}_by_turns,
        sum(slow_users.{{ name }}) as {{ name }},
        {% endfor %}
        count(*) as users,
        sum(users.turns) as turns,
        sum(users.turns * users.turns) as turns_squared
    from users
    left join slow_users using (analysis_id, day, metric_index, segment_id, user_key)
    group by all
),

-- Ties at the quantile may belong to a few users, so both sides of them are measured.
-- With no slower turn to measure, assume the most that clustering can do.
design_effects as (
    select
        *,
        greatest(
            coalesce({{ design_effect('slower') }}, products.turns_squared / products.turns),
            coalesce({{ design_effect('as_slow') }}, 0)
        ) as design_effect
    from quantiles
    inner join products using (analysis_id, day, metric_index, arm_index, segment_id)
)

select
    analysis_id,
    day,
    metric_index,
    arm_index,
    segment_id,
    share,
    users,
    turns::bigint as turns,
    latency_us,
    first_rank,
    last_rank,
    sqrt(design_effect * share * (1 - share) / turns * users / greatest(users - 1, 1)) as share_se
from design_effects
