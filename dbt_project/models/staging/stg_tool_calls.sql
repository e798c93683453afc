{{ config(materialized='view') }}

{{ each_once('tool_calls', 'invocation_key', logged_columns('tool_calls'), ref('stg_repeated_tool_calls')) }}
