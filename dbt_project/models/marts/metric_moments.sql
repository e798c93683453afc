{{ config(pre_hook="{{ drop_stale_cutoffs() }}") }}

{% set variables = range(4 + 2 * var('covariate_slots')) %}

with

-- At any cutoff each user is in exactly one span, so spans pool as disjoint groups do (Chan, Golub and LeVeque 1979).
centred as (
    select
        spans.*,
        {% for i in variables %}
        sum(spans.users * spans.mean_{{ i }}) over arm / sum(spans.users) over arm as centre_{{ i }},
        {% endfor %}
        cutoffs.cutoff
    from {{ ref('int_moment_spans') }} as spans
    inner join {{ ref('int_stale_cutoffs') }} as cutoffs
        on spans.analysis_id = cutoffs.analysis_id and cutoffs.cutoff between spans.from_cutoff and spans.to_cutoff
    window arm as (
        partition by spans.analysis_id, spans.metric_index, spans.arm_index, spans.segment_id, cutoffs.cutoff
    )
)

select
    analysis_id,
    cutoff,
    metric_index,
    arm_index,
    segment_id,
    sum(users)::bigint as users,
    sum(numerator) as numerator,
    sum(denominator) as denominator,
    {{ pooled_means(variables) }} as means,
    {{ pooled_products(variables) }} as centred_products
from centred
group by all
