{% set positions = positions_of('value_terms') or [0] %}
{% set own_items = measure_at('metrics.measure_index', positions, 'totals.') %}

with
{{ histogram_steps() }},

wanted as (
    select
        bins.analysis_id,
        bins.day,
        bins.arm_index,
        bins.segment_id,
        bins.measure_index,
        quantiles.metric_index,
        quantiles.share,
        'value' as point,
        {{ rank_of('quantiles.share', 'sum(bins.items)') }} as rank
    from bins
    inner join {{ source('plan', 'quantiles') }} as quantiles
        on bins.analysis_id = quantiles.analysis_id and bins.measure_index = quantiles.measure_index
    group by
        bins.analysis_id, bins.day, bins.arm_index, bins.segment_id, bins.measure_index, quantiles.metric_index,
        quantiles.share
),

quantiles as (
    {{ value_at_rank('wanted') }}
),

lowest as (
    select analysis_id, measure_index, min(value) as value from quantiles
    group by all
),

high_rows as (
    select measured.* from ({{ values_on('days') }}) as measured
    inner join lowest on measured.analysis_id = lowest.analysis_id and measured.measure_index = lowest.measure_index
    where measured.value >= lowest.value
),

high_units as (
    select
        quantiles.analysis_id,
        quantiles.day,
        quantiles.metric_index,
        quantiles.segment_id,
        high.unit_key,
        count_if(high.value > quantiles.value)::double as higher,
        count(*)::double as as_high
    from ({{ with_segments('high_rows') }}) as high
    inner join quantiles
        on
            high.analysis_id = quantiles.analysis_id
            and high.measure_index = quantiles.measure_index
            and high.arm_index = quantiles.arm_index
            and high.segment_id = quantiles.segment_id
            and high.day <= quantiles.day
            and high.value >= quantiles.value
    group by all
),

totals as (
    {{ running_totals('looks', positions) }}
),

users as (
    select
        totals.analysis_id,
        totals.day,
        metrics.metric_index,
        totals.arm_index,
        totals.unit_key,
        {{ own_items }} as items,
        coalesce(segments.segment_id, 0) as segment_id
    from totals
    left join {{ ref('dim_segments') }} as segments
        on totals.analysis_id = segments.analysis_id and totals.unit_key = segments.unit_key and totals.is_newest
    inner join {{ source('plan', 'quantiles') }} as metrics on totals.analysis_id = metrics.analysis_id
    where {{ own_items }} > 0
),

products as (
    select
        analysis_id,
        day,
        metric_index,
        users.arm_index,
        segment_id,
        {% for name in ['higher', 'as_high'] %}
        sum(high_units.{{ name }} * high_units.{{ name }}) as {{ name }}_squared,
        sum(high_units.{{ name }} * users.items) as {{ name }}_by_items,
        sum(high_units.{{ name }}) as {{ name }},
        {% endfor %}
        count(*) as users,
        sum(users.items) as items,
        sum(users.items * users.items) as items_squared
    from users
    left join high_units using (analysis_id, day, metric_index, segment_id, unit_key)
    group by all
),

-- Ties at the quantile may belong to a few users, so both sides of them are measured.
-- With no higher value to measure, assume the most that clustering can do.
design_effects as (
    select
        *,
        greatest(
            coalesce({{ design_effect('higher') }}, products.items_squared / products.items),
            coalesce({{ design_effect('as_high') }}, 0)
        ) as design_effect
    from quantiles
    inner join products using (analysis_id, day, metric_index, arm_index, segment_id)
)

select
    analysis_id,
    day,
    metric_index,
    measure_index,
    arm_index,
    segment_id,
    share,
    users,
    items::bigint as items,
    value,
    items * items / items_squared / users as evenness,
    first_rank,
    last_rank,
    sqrt(design_effect * share * (1 - share) / items * users / greatest(users - 1, 1)) as share_se
from design_effects
