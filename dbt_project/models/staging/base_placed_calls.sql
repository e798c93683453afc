{# Twelve hours. warehouse/staleness.py builds a day more for these rows, which covers this reach in both directions. #}
{% set reach = 48 %}

with
owned as (
    {% for log in ['model_calls', 'tool_calls'] %}
    select invocation_key, user_key, session_key, slot, ts_us from {{ source('raw', log) }}
    where problem is null and (user_key is not null or session_key != 0) and slot >= {{ first_stale_slot() }}
    {{ 'union' if not loop.last }}
    {% endfor %}
),

runs as (
    select invocation_key, slot from {{ ref('stg_exposures') }}
    union all
    select invocation_key, slot from {{ source('raw', 'trials') }}
),

orphans as (
    select * from owned
    anti join runs on owned.invocation_key = runs.invocation_key and runs.slot <= owned.slot + {{ reach }}
),

turns as (
    select user_key, session_key, invocation_key, slot, ts_us from {{ ref('stg_exposures') }}
    where invocation_key is not null and slot >= {{ first_stale_slot() - reach }}
),

-- A call needs only one of the two ids.
candidates as (
    {% for rule in [
        'orphans.user_key = turns.user_key and orphans.session_key in (0, turns.session_key)',
        'orphans.session_key = turns.session_key and orphans.user_key is null',
    ] %}
    select orphans.*, turns.invocation_key as turn_key, turns.ts_us as turn_us
    from orphans
    inner join turns on {{ rule }}
    where turns.ts_us <= orphans.ts_us and turns.slot >= orphans.slot - {{ reach }}
    {{ 'union all' if not loop.last }}
    {% endfor %}
)

select
    invocation_key as logged_key,
    ts_us as logged_us,
    turn_key,
    {{ utc_day('slot') }} as utc_day
from candidates
qualify row_number() over (partition by invocation_key, ts_us order by turn_us desc, turn_key asc) = 1
