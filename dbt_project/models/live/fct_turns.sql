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
    select invocation_key, ts_us, true as is_model, is_ok, is_placed, input_tokens, output_tokens, cost_usd
    from {{ ref('stg_model_calls') }}
    union all
    select
        invocation_key, ts_us, false as is_model, is_ok, is_placed, 0 as input_tokens, 0 as output_tokens, 0 as cost_usd
    from {{ ref('stg_tool_calls') }}
),

summed as (
    select
        turns.*,
        count(case when calls.is_model then 1 end)::int as model_calls,
        count(case when not calls.is_model then 1 end)::int as tool_calls,
        count(case when not calls.is_model and not calls.is_ok then 1 end)::int as tool_errors,
        (count(calls.ts_us) - count(calls.cost_usd))::int as unpriced_calls,
        -- Whole numbers would be added in 128 bits, which is slower.
        sum(calls.input_tokens::double) as input_tokens,
        sum(calls.output_tokens::double) as output_tokens,
        sum(calls.cost_usd) as cost_usd,
        {{ is_answered('case when calls.is_model then calls.is_ok end', 'calls.is_placed') }} as is_answered,
        max(case when calls.is_model and calls.is_ok then calls.ts_us end) as last_success_us,
        max(case when calls.is_model then calls.ts_us end) as last_call_us
    from turns
    left join calls on turns.turn_key = calls.invocation_key and {{ call_counts('turns', 'calls') }}
    group by all
),

-- A turn that is logged again after its window has closed is a repeat, and not a late turn.
late_repeats as (
    select late.scope_id, late.user_key, late.turn_key, late.ts_us
    from turns as late
    semi join {{ ref('stg_exposures') }} as earlier
        on late.user_key = earlier.user_key and late.turn_key = earlier.turn_key and late.ts_us > earlier.ts_us
    where late.ts_us >= late.closes_us
)

select
    {% for name in [
        'scope_id', 'day', 'row_day', 'unit_key', 'user_key', 'session_key', 'turn_key', 'started_us', 'closes_us', 'ts_us',
        'attributes', 'is_counted', 'copies', 'model_calls', 'tool_calls', 'tool_errors', 'unpriced_calls',
    ] %}
    {{ name }},
    {% endfor %}
    case when is_counted then 'counted' when is_in_counted_session then 'after_window' else 'excluded' end as placement,
    is_in_period and ts_us < closes_us as is_in_window,
    ts_us >= closes_us and exists (
        select 1 from late_repeats
        where {{ same_keys(['scope_id', 'user_key', 'turn_key', 'ts_us'], 'summed', 'late_repeats') }}
    ) as is_repeat,
    coalesce(input_tokens, 0)::bigint as input_tokens,
    coalesce(output_tokens, 0)::bigint as output_tokens,
    coalesce(cost_usd, 0)::double as cost_usd,
    replied_us is not null as has_reply,
    coalesce(is_answered and replied_us is null and last_success_us < last_call_us, false) as is_cut_short,
    case when is_answered then greatest(coalesce(replied_us, last_call_us) - ts_us, 0) end as latency_us
from summed
