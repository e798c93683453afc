{{ config(pre_hook="{{ drop_stale_analyses('stale.first_cutoff <= kept.day') }}") }}

{% set caps = ref('metric_caps') %}

with

daily as (
    {{ daily_sums(of_stale_days, 'scope_id') }}
),

sums as (
    select
        daily.analysis_id,
        members.arm_index,
        daily.day,
        least(daily.day - members.day, 28) as age,
        {{ finished_sums('daily', 'analyses') }}
    from daily
    inner join {{ ref('int_stale_analyses') }} as analyses on daily.analysis_id = analyses.analysis_id
    inner join {{ ref('int_members') }} as members
        on daily.analysis_id = members.analysis_id and daily.user_key = members.user_key
    where members.arm_index is not null
),

pairs as (
    select
        sums.analysis_id,
        ratios.metric_index,
        sums.arm_index,
        sums.day,
        sums.age,
        {{ ratio_sums('sums') }}
    from sums
    inner join {{ source('plan', 'ratios') }} as ratios
        on sums.analysis_id = ratios.analysis_id and ratios.numerator != 'unanswered_turns'
    {% if var('capped_metrics') %}
    left join {{ caps }} as caps
        on ratios.analysis_id = caps.analysis_id and ratios.metric_index = caps.metric_index and sums.day = caps.cutoff
    {% endif %}
)

select
    analysis_id,
    metric_index,
    arm_index,
    day,
    age,
    count(*) as users,
    sum(numerator) as numerator,
    sum(denominator) as denominator,
    {{ array_of(['avg(numerator)', 'avg(denominator)']) }} as means,
    {{ array_of([
        'count(*) * var_pop(numerator)', 'count(*) * covar_pop(numerator, denominator)', 'count(*) * var_pop(denominator)'
    ]) }} as centred_products
from pairs
group by all
