with
turns as (
    select distinct
        slot,
        user_key,
        turn_key
    from {{ ref('stg_exposures') }}
),

-- The calls of golden sets and shadows must not hide a gap in production's.
trial_keys as (
    select trials.invocation_key
    from {{ ref('stg_trials') }} as trials
    anti join {{ ref('stg_exposures') }} as exposures on trials.invocation_key = exposures.invocation_key
),

logged as (
    select 'exposures' as log, slot from turns
    {% for log in ['model_calls', 'tool_calls', 'outcomes'] %}
    union all
    select '{{ log }}' as log, logged_rows.slot from {{ ref('stg_' ~ log) }} as logged_rows
    {% if log != 'outcomes' %}
    anti join trial_keys using (invocation_key)
    {% endif %}
    {% endfor %}
)

select
    log,
    slot,
    {{ utc_day('slot') }} as utc_day,
    count(*) as row_count
from logged
where slot >= {{ first_stale_slot() }}
group by all
