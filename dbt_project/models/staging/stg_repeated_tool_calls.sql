{{ config(pre_hook="{{ drop_changed('tool_calls', ['invocation_key', 'row_key']) }}") }}

{{ first_copies('tool_calls', 'invocation_key', logged_columns('tool_calls')) }}
