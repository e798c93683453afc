{{ calls_in_turns('model_calls') }}
