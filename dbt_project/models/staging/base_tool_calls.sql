{{ every_call('tool_calls') }}
