with
exposures as (
    {{ scope_exposures(is_stale('slots.scope_id', 'slots.day', earliest='slots.first_open_day')) }}
),

-- A turn is filed under its session's day. One that came after that day's windows had closed has a day of its own.
logged as (
    select
        scope_id,
        user_key,
        session_key,
        exposures.turn_key,
        sessions.unit_key,
        greatest(sessions.day, exposures.first_open_day) as day,
        sessions.started_us,
        sessions.closes_us,
        sessions.is_counted as is_in_counted_session,
        sessions.is_in_period,
        min(exposures.day) as row_day,
        min(exposures.ts_us) as ts_us,
        max(exposures.replied_us) as replied_us,
        {{ least_array('exposures.attributes') if var('reads_turn_attributes') else no_attributes() }} as attributes,
        count(*)::int as copies
    from exposures
    inner join {{ ref('fct_sessions') }} as sessions using (scope_id, user_key, session_key)
    group by all
),

turns as (
    select *, is_in_counted_session and ts_us < closes_us as is_counted from logged
    where {{ is_stale('scope_id', 'day') }}
),

calls as (
    select invocation_key, ts_us, copy, doubt, true as is_model, is_ok, input_tokens, output_tokens, cost_usd
    from {{ ref('base_model_calls') }}
    union all
    select
        invocation_key, ts_us, copy, doubt, false as is_model, is_ok,
        0 as input_tokens, 0 as output_tokens, 0 as cost_usd
    from {{ ref('base_tool_calls') }}
),

sums as (
    select
        turns.scope_id,
        turns.user_key,
        turns.session_key,
        turns.turn_key,
        count(case when calls.is_model then 1 end) as model_calls,
        count(case when not calls.is_model then 1 end) as tool_calls,
        count(case when not calls.is_model and not calls.is_ok then 1 end) as tool_errors,
        sum(calls.input_tokens) as input_tokens,
        sum(calls.output_tokens) as output_tokens,
        sum(calls.cost_usd) as cost_usd,
        count(*) - count(calls.cost_usd) as unpriced_calls,
        bool_or(calls.is_model and calls.is_ok) as is_answered,
        max(case when calls.is_model then calls.ts_us end) as last_call_us
    from turns
    inner join calls on turns.turn_key = calls.invocation_key
    where calls.copy = 'kept' and {{ call_counts('turns', 'calls') }}
    group by all
),

late as (
    select user_key, turn_key from turns
    where ts_us >= closes_us
),

first_copies as (
    select user_key, turn_key, min(ts_us) as ts_us
    from {{ ref('stg_exposures') }}
    semi join late using (user_key, turn_key)
    group by all
)

select
    turns.scope_id,
    turns.day,
    turns.row_day,
    turns.unit_key,
    turns.user_key,
    turns.session_key,
    turns.turn_key,
    turns.started_us,
    turns.closes_us,
    turns.ts_us,
    turns.attributes,
    turns.is_counted,
    case when turns.is_counted then 'counted' when turns.is_in_counted_session then 'after_window' else 'excluded' end
        as placement,
    turns.is_in_period and turns.ts_us < turns.closes_us as is_in_window,
    turns.ts_us >= turns.closes_us and first_copies.ts_us < turns.ts_us as is_repeat,
    turns.copies,
    {% for name in ['model_calls', 'tool_calls', 'tool_errors', 'unpriced_calls'] %}
    coalesce(sums.{{ name }}, 0)::int as {{ name }},
    {% endfor %}
    coalesce(sums.input_tokens, 0)::bigint as input_tokens,
    coalesce(sums.output_tokens, 0)::bigint as output_tokens,
    coalesce(sums.cost_usd, 0)::double as cost_usd,
    turns.replied_us is not null as has_reply,
    case when sums.is_answered then greatest(coalesce(turns.replied_us, sums.last_call_us) - turns.ts_us, 0) end
        as latency_us
from turns
left join sums
    on {{ same_keys(['scope_id', 'user_key', 'session_key', 'turn_key'], 'turns', 'sums') }} and turns.is_counted
left join first_copies on turns.user_key = first_copies.user_key and turns.turn_key = first_copies.turn_key
