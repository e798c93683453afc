{{ every_copy('tool_calls', 'invocation_key', ref('base_repeated_tool_calls')) }}
