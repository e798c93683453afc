{{ repeated_rows('tool_calls', 'invocation_key') }}
