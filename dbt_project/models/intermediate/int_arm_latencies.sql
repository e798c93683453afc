{{ config(materialized='view') }}

select
    analyses.analysis_id,
    members.arm_index,
    latencies.user_key,
    latencies.bin,
    latencies.latency_us,
    greatest(latencies.day, analyses.first_cutoff) as day
from {{ ref('int_latencies') }} as latencies
inner join {{ ref('int_stale_analyses') }} as analyses
    on latencies.scope_id = analyses.scope_id and latencies.day <= analyses.last_cutoff
inner join {{ ref('int_members') }} as members
    on analyses.analysis_id = members.analysis_id and latencies.user_key = members.user_key
where analyses.has_quantiles and analyses.first_cutoff is not null and members.arm_index is not null
