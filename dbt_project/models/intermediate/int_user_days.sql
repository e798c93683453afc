{{ config(materialized='table') }}

with

daily as (
    {{ daily_sums('scope_id') }}
),

running as (
    select
        analysis_id,
        user_key,
        day as from_cutoff,
        {% for name in ['sessions'] + session_sums() + event_columns() %}
        (sum({{ name }}) over so_far)::{{ sum_type(name) }} as {{ name }},
        {% endfor %}
        lead(day) over (partition by analysis_id, user_key order by day) as next_day
    from daily
    window so_far as (partition by analysis_id, user_key order by day rows unbounded preceding)
)

select
    running.analysis_id,
    running.user_key,
    members.arm_index,
    running.from_cutoff,
    coalesce(running.next_day - 1, analyses.last_cutoff) as to_cutoff,
    {{ finished_sums('running', 'analyses') }}
from running
inner join {{ ref('int_stale_analyses') }} as analyses on running.analysis_id = analyses.analysis_id
inner join {{ ref('int_members') }} as members
    on running.analysis_id = members.analysis_id and running.user_key = members.user_key
where members.arm_index is not null
