{{ config(pre_hook="{{ drop_stale_users() }}") }}

select
    outcomes.scope_id,
    outcomes.user_key,
    min(outcomes.ts_us) as first_outcome_us
from {{ ref('int_stale_outcomes') }} as outcomes
inner join {{ source('plan', 'scopes') }} as scopes on outcomes.scope_id = scopes.scope_id
where scopes.role != 'history' and outcomes.ts_us < scopes.horizon_us
group by all
