with
-- The looks that have seen several versions.
looks as (
    select looks.analysis_id, looks.scope_id, looks.day
    from ({{ stale_looks() }}) as looks
    inner join {{ ref('model_days') }} as models on looks.analysis_id = models.analysis_id and looks.day >= models.day
    where looks.same_model
    group by all
    having count(distinct models.model_version) > 1
),

user_models as (
    select
        looks.analysis_id,
        looks.day,
        models.unit_key,
        models.model_version,
        sum(models.calls)::double as calls
    from {{ ref('fct_session_models') }} as models
    inner join looks on models.scope_id = looks.scope_id and models.day <= looks.day
    where models.model_version is not null
    group by all
),

with_totals as (
    select
        *,
        sum(calls) over (partition by analysis_id, day, unit_key) as all_calls
    from user_models
),

members as (
    {{ stale_members() }}
)

select
    with_totals.analysis_id,
    with_totals.day,
    members.arm_index,
    with_totals.model_version,
    sum(with_totals.calls) as calls,
    -- Each user's parts add up to 1, so that these add up over versions to the arm's users.
    sum(with_totals.calls / with_totals.all_calls) as users,
    sum(with_totals.calls * with_totals.calls) as calls_squared,
    sum(with_totals.calls * with_totals.all_calls) as calls_by_all
from with_totals
inner join members on with_totals.analysis_id = members.analysis_id and with_totals.unit_key = members.unit_key
group by all
