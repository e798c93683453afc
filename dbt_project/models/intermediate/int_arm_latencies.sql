{{ config(materialized='view') }}

with

members as (
    select analysis_id, user_key, arm_index, 0 as segment_id from {{ ref('int_members') }}
    union all
    select analysis_id, user_key, arm_index, segment_id from {{ ref('int_user_segments') }}
)

select
    analyses.analysis_id,
    members.arm_index,
    members.segment_id,
    latencies.user_key,
    latencies.bin,
    latencies.latency_us,
    case when members.segment_id = 0 then greatest(latencies.day, analyses.first_cutoff) else analyses.last_cutoff end
        as day
from {{ ref('int_latencies') }} as latencies
inner join {{ ref('int_stale_analyses') }} as analyses
    on latencies.scope_id = analyses.scope_id and latencies.day <= analyses.last_cutoff
inner join members on analyses.analysis_id = members.analysis_id and latencies.user_key = members.user_key
where analyses.has_quantiles and analyses.first_cutoff is not null and members.arm_index is not null
