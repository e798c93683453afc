{{ config(materialized='view') }}

with

history as (
    {{ daily_sums('history_scope_id') }}
)

select
    history.analysis_id,
    history.user_key,
    {{ finished_sums('history', 'analyses') }}
from history
inner join {{ ref('int_stale_analyses') }} as analyses on history.analysis_id = analyses.analysis_id
