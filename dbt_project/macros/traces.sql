{#
  The steps `tool_traces` and `model_traces`, each with a row for an invocation of `owners` that has such calls.
  `calls` must pass `condition`.
#}
{% macro trace_steps(owners, condition='true') -%}
    tool_traces as (
        select
            calls.invocation_key,
            count(*) as tool_calls,
            count_if(not calls.is_ok) as tool_errors,
            bool_or(calls.status = 'unsupported') as is_unsupported,
            bool_or(calls.status in ('refused', 'blocked')) as is_violation,
            bool_or(calls.effect = 'write') as has_effect,
            bool_or(calls.effect = 'escalate') as is_escalated,
            {{ ordered_array('calls.tool', ['calls.ts_us', 'calls.tool', 'calls.is_ok']) }} as tools,
            {{ ordered_array('calls.is_ok', ['calls.ts_us', 'calls.tool', 'calls.is_ok']) }} as tools_ok
        from {{ ref('stg_tool_calls') }} as calls
        semi join {{ owners }} as owners on calls.invocation_key = owners.invocation_key and {{ condition }}
        group by all
    ),

    model_traces as (
        select
            calls.invocation_key,
            count(*) as model_calls,
            {{ is_answered('calls.is_ok', 'calls.is_placed') }} as is_answered,
            sum(calls.input_tokens)::bigint as input_tokens,
            sum(calls.output_tokens)::bigint as output_tokens,
            sum(calls.cached_tokens)::bigint as cached_tokens,
            count_if(calls.lacks_input or calls.lacks_output) as calls_without_tokens,
            count_if(calls.lacks_cost) as calls_without_cost,
            sum(calls.cost_usd) as cost_usd,
            min(calls.missing_price) as unpriced_model,
            max(calls.ts_us) as last_call_us
        from {{ ref('stg_model_calls') }} as calls
        semi join {{ owners }} as owners on calls.invocation_key = owners.invocation_key and {{ condition }}
        group by all
    )
{%- endmacro %}
