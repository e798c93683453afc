{# `make docs` writes this from ingest/raw_tables.py. #}
{% macro compared_columns(log) %}
    {{ return({
        "model_calls": ["model_version", "is_ok", "input_tokens", "cached_tokens", "cache_write_tokens", "output_tokens", "cost_usd", "status", "service_tier", "reasoning_tokens", "attributes"],
        "tool_calls": ["is_ok", "tool", "arguments", "status", "effect", "attributes"],
        "outcomes": ["session_key", "event", "value", "attributes"],
    }[log]) }}
{% endmacro %}
{% macro logged_columns(log) %}
    {{ return({
        "model_calls": ["model_version", "is_ok", "input_tokens", "cached_tokens", "cache_write_tokens", "output_tokens", "cost_usd", "status", "service_tier", "reasoning_tokens", "attributes", "call_id", "own_invocation_id", "logged_status", "further"],
        "tool_calls": ["is_ok", "tool", "arguments", "status", "effect", "attributes", "call_id", "own_invocation_id", "further"],
        "outcomes": ["session_key", "event", "value", "attributes", "event_id", "session_id", "further"],
    }[log]) }}
{% endmacro %}
