{{ config(pre_hook="{{ drop_stale_sums('scope_id') }}") }}

{% set no_end = 1000000 %}

with

daily as (
    {{ daily_sums(of_stale_users, 'scope_id') }}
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
),

spans as (
    select
        running.analysis_id,
        running.user_key,
        arms.arm_index,
        running.from_cutoff,
        coalesce(running.next_day - 1, {{ no_end }}) as to_cutoff,
        {{ finished_sums('running', 'analyses') }}
    from running
    inner join {{ source('plan', 'analyses') }} as analyses on running.analysis_id = analyses.analysis_id
    inner join {{ ref('int_enrolments') }} as enrolments
        on analyses.scope_id = enrolments.scope_id and running.user_key = enrolments.user_key
    inner join {{ source('plan', 'arms') }} as arms
        on running.analysis_id = arms.analysis_id and enrolments.arm = arms.arm
)

select analysis_id, user_key, arm_index, from_cutoff, to_cutoff, {{ packed_sums() }} from spans
