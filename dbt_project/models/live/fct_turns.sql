{% set filled = var('turn_columns') %}
{% set unfilled = {'unit_key': 'turns.user_key', 'started_us': 'null::bigint', 'attributes': no_attributes()} %}

with
exposures as (
    {{ scope_exposures(is_stale('slots.scope_id', 'slots.day', earliest='slots.first_open_day')) }}
),

sessions as (
    select * from {{ ref('fct_sessions') }}
    where is_in_period and {{ is_stale('scope_id', 'day') }}
),

turns as (
    select
        sessions.scope_id,
        sessions.day,
        sessions.user_key,
        sessions.session_key,
        sessions.closes_us,
        sessions.is_counted,
        {% for name in filled if name != 'attributes' %}
        sessions.{{ name }},
        {% endfor %}
        {% if 'attributes' in filled %}
        {{ least_array('exposures.attributes') }} as attributes,
        {% endif %}
        exposures.turn_key,
        min(exposures.ts_us) as ts_us
    from exposures
    inner join sessions using (scope_id, user_key, session_key)
    where exposures.ts_us < sessions.closes_us
    group by all
),

calls as (
    select
        invocation_key,
        ts_us,
        true as is_model,
        is_ok,
        input_tokens,
        output_tokens,
        cost_usd
    from {{ ref('stg_model_calls') }}
    union all
    select
        invocation_key,
        ts_us,
        false as is_model,
        is_ok,
        0 as input_tokens,
        0 as output_tokens,
        0 as cost_usd
    from {{ ref('stg_tool_calls') }}
)

select
    turns.*,
    {% for name, otherwise in unfilled.items() if name not in filled %}
    {{ otherwise }} as {{ name }},
    {% endfor %}
    count(case when calls.is_model then 1 end)::int as model_calls,
    count(case when not calls.is_model then 1 end)::int as tool_calls,
    count(case when not calls.is_model and not calls.is_ok then 1 end)::int as tool_errors,
    coalesce(sum(calls.input_tokens), 0)::bigint as input_tokens,
    coalesce(sum(calls.output_tokens), 0)::bigint as output_tokens,
    coalesce(sum(calls.cost_usd), 0)::double as cost_usd,
    (count(calls.ts_us) - count(calls.cost_usd))::int as unpriced_calls,
    min(case when calls.is_model then calls.ts_us end) - turns.ts_us as first_model_call_after_us,
    min(case when not calls.is_model then calls.ts_us end) - turns.ts_us as first_tool_call_after_us,
    case
        when bool_or(calls.is_model and calls.is_ok)
            then greatest(max(case when calls.is_model then calls.ts_us end) - turns.ts_us, 0)
    end as latency_us
from turns
left join calls on turns.turn_key = calls.invocation_key and turns.closes_us > calls.ts_us
group by
    turns.scope_id, turns.day, turns.user_key, turns.session_key, turns.closes_us, turns.is_counted,
    {% for name in filled %}turns.{{ name }}, {% endfor %}turns.turn_key, turns.ts_us
