{{ config(pre_hook="{{ drop_stale_analyses() }}") }}

select
    analyses.analysis_id,
    events.event,
    min(events.day) as day
from {{ ref('int_session_events') }} as events
inner join {{ ref('int_stale_analyses') }} as analyses on events.scope_id = analyses.scope_id
group by all
