{{ config(pre_hook="{{ drop_stale_users(sessions=true) }}") }}

select
    turns.scope_id,
    turns.user_key,
    turns.day,
    turns.closes_us,
    calls.model_version,
    count(*)::int as calls,
    count_if(calls.cost_usd is null)::int as unpriced_calls,
    count_if(calls.lacks_input)::int as calls_without_input,
    count_if(calls.lacks_output)::int as calls_without_output,
    count_if((calls.lacks_input or calls.lacks_output) and calls.logged_cost_usd is null)::int as calls_without_cost
from {{ ref('int_stale_turns') }} as turns
inner join {{ source('plan', 'scopes') }} as scopes on turns.scope_id = scopes.scope_id
inner join {{ ref('int_priced_calls') }} as calls
    on turns.turn_key = calls.invocation_key and turns.closes_us > calls.ts_us
where scopes.role != 'history' and turns.day is not null
group by all
