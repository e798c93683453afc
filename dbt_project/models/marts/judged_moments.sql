{% set sums = ['judged', 'judge_sum', 'labelled', 'judge_on_labelled', 'trusted_sum', 'agreed', 'labels'] %}
{% set positions = var('judged_positions') or [0] %}

with
looks as (
    select * from ({{ stale_looks() }}) as stale
    semi join {{ source('plan', 'judged') }} using (analysis_id)
),

totals as (
    {{ running_totals('looks', positions) }}
),

units as (
    select
        totals.analysis_id,
        totals.day,
        metrics.metric_index,
        totals.arm_index,
        {% for name in sums %}
        {{ measure_at(item_at('metrics.measure_indices', loop.index), positions) }} as {{ name }},
        {% endfor %}
        coalesce(segments.segment_id, 0) as segment_id
    from totals
    inner join {{ source('plan', 'judged') }} as metrics on totals.analysis_id = metrics.analysis_id
    left join {{ ref('dim_segments') }} as segments
        on totals.analysis_id = segments.analysis_id and totals.unit_key = segments.unit_key and totals.is_newest
)

select
    analysis_id,
    day,
    metric_index,
    arm_index,
    segment_id,
    count(*) as users,
    {{ means(sums[:5]) }} as means,
    {{ centred_products(sums[:5]) }} as centred_products,
    sum(agreed)::bigint as agreed,
    sum(labels)::bigint as labels,
    max(trusted_sum / nullif(labelled, 0)) - min(trusted_sum / nullif(labelled, 0)) as label_range
from units
group by all
