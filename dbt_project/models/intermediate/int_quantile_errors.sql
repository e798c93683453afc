{{ config(materialized='table') }}

with

quantiles as (
    select * from {{ ref('int_quantile_values') }}
),

lowest as (
    select
        analysis_id,
        min(latency_us) as latency_us
    from quantiles
    group by all
),

slow_turns as (
    select latencies.*
    from {{ ref('int_arm_latencies') }} as latencies
    inner join lowest on latencies.analysis_id = lowest.analysis_id and latencies.latency_us >= lowest.latency_us
),

slow_users as (
    select
        quantiles.analysis_id,
        quantiles.metric_index,
        quantiles.cutoff,
        quantiles.arm_index,
        quantiles.segment_id,
        slow_turns.user_key,
        count_if(slow_turns.latency_us > quantiles.latency_us)::double as slower,
        count(*)::double as as_slow
    from slow_turns
    inner join quantiles
        on
            slow_turns.analysis_id = quantiles.analysis_id
            and slow_turns.arm_index = quantiles.arm_index
            and slow_turns.segment_id = quantiles.segment_id
            and slow_turns.day <= quantiles.cutoff
            and slow_turns.latency_us >= quantiles.latency_us
    group by all
),

products as (
    select
        {% for name in ['slower', 'as_slow'] %}
        sum(slow_users.{{ name }} * slow_users.{{ name }}) as {{ name }}_squared,
        sum(slow_users.{{ name }} * sums.answered_turns) as {{ name }}_by_turns,
        sum(slow_users.{{ name }}) as {{ name }},
        {% endfor %}
        slow_users.analysis_id,
        slow_users.metric_index,
        slow_users.cutoff,
        slow_users.arm_index,
        slow_users.segment_id
    from slow_users
    inner join {{ ref('int_user_days') }} as sums
        on
            slow_users.analysis_id = sums.analysis_id
            and slow_users.user_key = sums.user_key
            and slow_users.cutoff between sums.from_cutoff and sums.to_cutoff
    group by all
),

joined as (
    select * from quantiles -- noqa: RF02
    inner join products using (analysis_id, metric_index, cutoff, arm_index, segment_id)
),

-- Ties at the quantile may belong to a few users, so both sides of them are measured.
-- With no slower turn to measure, assume the most that clustering can do.
design_effects as (
    select
        *,
        greatest(
            coalesce({{ design_effect('slower') }}, turns_squared / turns),
            coalesce({{ design_effect('as_slow') }}, 0)
        ) as design_effect
    from joined
)

select
    *,
    sqrt(design_effect * share * (1 - share) / turns * users / greatest(users - 1, 1)) as share_se
from design_effects
