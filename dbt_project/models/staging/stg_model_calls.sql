{{ config(materialized='view') }}

{{ each_once('model_calls', 'invocation_key', logged_columns('model_calls'), ref('stg_repeated_model_calls')) }}
