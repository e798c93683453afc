{{ config(materialized='table') }}

with

analyses as (
    select * from {{ source('plan', 'analyses') }}
),

changes as (
    select
        scope_id,
        min(stale_from_us) as stale_from_us
    from {{ ref('int_stale_users') }}
    group by all
),

first_cutoffs as (
    select
        cutoffs.analysis_id,
        min(cutoffs.cutoff) as first_cutoff
    from {{ source('plan', 'cutoffs') }} as cutoffs
    inner join analyses on cutoffs.analysis_id = analyses.analysis_id
    left join changes as live on analyses.scope_id = live.scope_id
    left join changes as history on analyses.history_scope_id = history.scope_id
    where cutoffs.is_new or cutoffs.closes_us > live.stale_from_us or history.scope_id is not null
    group by all
)

select
    analyses.*,
    -- Users who do not count yet can still change which values of a dimension are the commonest.
    coalesce(
        first_cutoffs.first_cutoff, case when analyses.has_dimensions then nullif(analyses.last_cutoff, -1) end
    ) as first_cutoff
from analyses
left join first_cutoffs on analyses.analysis_id = first_cutoffs.analysis_id
where
    analyses.is_new
    or first_cutoffs.first_cutoff is not null
    or analyses.horizon_slot > {{ var('changed_from_slot') }}
