{{ config(pre_hook="{{ drop_stale_analyses() }}") }}

with

analyses as (
    select * from {{ ref('int_stale_analyses') }}
),

calls as (
    select
        scope_id,
        min(first_model_call_us) as model_calls_us,
        min(first_tool_call_us) as tool_calls_us
    from {{ ref('int_sessions') }}
    where scope_id in (select analyses.scope_id from analyses)
    group by all
),

outcomes as (
    select
        scope_id,
        min(first_outcome_us) as outcomes_us
    from {{ ref('int_outcome_joins') }}
    group by all
)

select
    analyses.analysis_id,
    calls.model_calls_us,
    calls.tool_calls_us,
    outcomes.outcomes_us
from analyses
left join calls on analyses.scope_id = calls.scope_id
left join outcomes on analyses.scope_id = outcomes.scope_id
