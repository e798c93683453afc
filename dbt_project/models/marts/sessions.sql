{% set sums = ['model_calls', 'tool_calls', 'tool_errors', 'input_tokens', 'output_tokens'] %}
{% set in_order = ['ts_us', 'event', 'coalesce(value, 0)'] %}

with
logged_ids as (
    select session_key as logged_key, min(session_id) as session_id from {{ ref('stg_exposures') }}
    group by all
),

first_exposures as (
    select user_key, session_key as logged_key, ts_us as started_us, min(further) as further
    from {{ ref('stg_exposures') }}
    where further is not null
    group by all
),

turn_sums as (
    select
        scope_id,
        user_key,
        session_key,
        count(*) as turns,
        count(*) - count(latency_us) as unanswered_turns,
        {% for name in sums %}
        sum({{ name }})::bigint as {{ name }},
        {% endfor %}
        case when sum(unpriced_calls) = 0 then sum(cost_usd) end as cost_usd
    from {{ ref('fct_turns') }}
    where is_counted
    group by all
),

outcomes as (
    select
        scope_id,
        user_key,
        session_key,
        {{ ordered_array('event', in_order) }} as events,
        {{ ordered_array('value', in_order) }} as event_values
    from {{ ref('fct_outcomes') }}
    where is_counted
    group by all
)

select
    members.analysis_id,
    members.arm_index,
    case when members.unit_key = members.user_key then members.user_id else users.user_id end as user_id,
    members.user_id as unit_id,
    logged_ids.session_id,
    sessions.day,
    {{ as_timestamp('sessions.started_us') }} as started_at,
    {{ as_timestamp('sessions.closes_us') }} as closed_at,
    {% for name in ['turns', 'unanswered_turns'] + sums + ['cost_usd'] %}
    turn_sums.{{ name }},
    {% endfor %}
    coalesce(outcomes.events, {{ array_of([]) }}) as events,
    coalesce(outcomes.event_values, {{ array_of([]) }}) as event_values,
    first_exposures.further
from {{ ref('fct_sessions') }} as sessions
inner join turn_sums using (scope_id, user_key, session_key)
left join outcomes using (scope_id, user_key, session_key)
inner join logged_ids using (logged_key)
left join first_exposures using (user_key, logged_key, started_us)
inner join {{ source('plan', 'analyses') }} as analyses
    on sessions.scope_id = analyses.scope_id and sessions.day <= analyses.last_cutoff
inner join {{ ref('dim_members') }} as members
    on analyses.analysis_id = members.analysis_id and sessions.unit_key = members.unit_key
inner join {{ source('raw', 'users') }} as users on sessions.user_key = users.user_key
where sessions.is_counted and members.arm_index is not null
