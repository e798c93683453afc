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
    inner join lowest on latencies.analysis_id = lowest.analysis_id and latencies.latency_us > lowest.latency_us
),

slow_users as (
    select
        quantiles.analysis_id,
        quantiles.metric_index,
        quantiles.cutoff,
        quantiles.arm_index,
        slow_turns.user_key,
        count(*) as slow
    from slow_turns
    inner join quantiles
        on
            slow_turns.analysis_id = quantiles.analysis_id
            and slow_turns.arm_index = quantiles.arm_index
            and slow_turns.day <= quantiles.cutoff
            and slow_turns.latency_us > quantiles.latency_us
    group by all
),

products as (
    select
        slow_users.analysis_id,
        slow_users.metric_index,
        slow_users.cutoff,
        slow_users.arm_index,
        sum(slow_users.slow * slow_users.slow)::double as slow_squared,
        sum(slow_users.slow * sums.answered_turns)::double as slow_by_turns
    from slow_users
    inner join {{ ref('int_user_days') }} as sums
        on
            slow_users.analysis_id = sums.analysis_id
            and slow_users.user_key = sums.user_key
            and slow_users.cutoff between sums.from_cutoff and sums.to_cutoff
    group by all
),

shares as (
    select
        quantiles.*,
        products.slow_squared,
        products.slow_by_turns,
        1 - quantiles.last_rank::double / quantiles.turns as slow_share
    from quantiles
    left join products using (analysis_id, metric_index, cutoff, arm_index)
),

-- How much clustering in users widens the variance. With no slower turn to tell, assume the most that it can.
design_effects as (
    select
        *,
        coalesce(
            greatest(slow_squared - 2 * slow_share * slow_by_turns + slow_share * slow_share * turns_squared, 0)
            / nullif(slow_share * (1 - slow_share), 0),
            turns_squared
        ) / turns as design_effect
    from shares
)

select
    *,
    sqrt(design_effect * share * (1 - share) / turns * users / greatest(users - 1, 1)) as share_se
from design_effects
