{{ repeated_rows('model_calls', 'invocation_key') }}
