{{ config(pre_hook="{{ drop_stale_cutoffs() }}") }}

with

mixed as (
    select analysis_id from {{ ref('model_days') }}
    group by all
    having count(distinct model_version) > 1
),

cutoffs as (
    select
        cutoffs.*,
        analyses.scope_id
    from {{ ref('int_stale_cutoffs') }} as cutoffs
    inner join {{ ref('int_stale_analyses') }} as analyses on cutoffs.analysis_id = analyses.analysis_id
    where analyses.same_model and analyses.analysis_id in (select mixed.analysis_id from mixed)
),

user_models as (
    select
        cutoffs.analysis_id,
        cutoffs.cutoff,
        models.user_key,
        models.model_version,
        sum(models.calls)::double as calls
    from {{ ref('int_session_models') }} as models
    inner join cutoffs on models.scope_id = cutoffs.scope_id and models.day <= cutoffs.cutoff
    where models.model_version is not null
    group by all
),

with_totals as (
    select
        *,
        sum(calls) over (partition by analysis_id, cutoff, user_key) as all_calls
    from user_models
)

select
    with_totals.analysis_id,
    with_totals.cutoff,
    members.arm_index,
    with_totals.model_version,
    sum(with_totals.calls) as calls,
    -- Each user's parts add up to 1, so that these add up over versions to the arm's users.
    sum(with_totals.calls / with_totals.all_calls) as users,
    sum(with_totals.calls * with_totals.calls) as calls_squared,
    sum(with_totals.calls * with_totals.all_calls) as calls_by_all
from with_totals
inner join {{ ref('int_members') }} as members
    on with_totals.analysis_id = members.analysis_id and with_totals.user_key = members.user_key
where members.arm_index is not null
group by all
