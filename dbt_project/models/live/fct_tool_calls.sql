{{ calls_in_turns('tool_calls') }}
