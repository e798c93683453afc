{{ config(materialized='view') }}

{{ each_once('outcomes', 'user_key', logged_columns('outcomes'), ref('stg_repeated_outcomes')) }}
