{{ config(pre_hook="{{ drop_stale_sums('history_scope_id') }}") }}

with

history as (
    {{ daily_sums(of_stale_users, 'history_scope_id', by_day=false) }}
),

finished as (
    select
        history.analysis_id,
        history.user_key,
        {{ finished_sums('history', 'analyses') }}
    from history
    inner join {{ source('plan', 'analyses') }} as analyses on history.analysis_id = analyses.analysis_id
)

select analysis_id, user_key, {{ packed_sums() }} from finished
