{{ config(pre_hook="{{ drop_stale_analyses() }}") }}

select
    analyses.analysis_id,
    latencies.day,
    count(*) as turns,
    min(latencies.latency_us) as latency_us
from {{ ref('int_latencies') }} as latencies
inner join {{ ref('int_stale_analyses') }} as analyses on latencies.scope_id = analyses.scope_id
where analyses.has_quantiles
group by all
