{{ config(pre_hook="{{ drop_changed('model_calls', ['invocation_key', 'row_key']) }}") }}

{{ first_copies('model_calls', 'invocation_key', logged_columns('model_calls')) }}
