{{ config(pre_hook="{{ drop_changed('outcomes', ['user_key', 'row_key']) }}") }}

{{ first_copies('outcomes', 'user_key', logged_columns('outcomes')) }}
