{# Twelve hours. warehouse/staleness.py builds a day more for these rows, which covers this reach in both directions. #}
{% set reach = 48 %}
{% set clock_skew_us = 600000000 %}

with
owned as (
    {% for log in ['model_calls', 'tool_calls'] %}
    select invocation_key, user_key, session_key, slot, ts_us from {{ source('raw', log) }}
    where
        {{ var('has_owned_calls') | lower }} and problem is null and (user_key is not null or session_key != 0)
        and slot >= {{ first_stale_slot() }}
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
),

unplaced as (
    select * from orphans
    anti join candidates
        on
            orphans.invocation_key = candidates.invocation_key
            and orphans.ts_us = candidates.ts_us
            and orphans.user_key is not distinct from candidates.user_key
            and orphans.session_key = candidates.session_key
),

-- A call that comes close to a turn is doubtful, and `doubt` is its fate.
doubtful as (
    {% for doubt, rule in [
        ('before_exposure', 'orphans.user_key = turns.user_key and orphans.session_key in (0, turns.session_key)'),
        ('before_exposure', 'orphans.session_key = turns.session_key and orphans.user_key is null'),
        ('other_user', 'orphans.session_key = turns.session_key and orphans.user_key != turns.user_key'),
        ('unknown_session', 'orphans.user_key = turns.user_key and orphans.session_key != turns.session_key'),
    ] %}
    select orphans.*, turns.invocation_key as turn_key, turns.ts_us as turn_us, '{{ doubt }}' as doubt
    from unplaced as orphans
    inner join turns on {{ rule }}
    where
    {% if doubt == 'before_exposure' %}
        turns.ts_us between orphans.ts_us and orphans.ts_us + {{ clock_skew_us }}
    {% else %}
        orphans.session_key != 0 and turns.ts_us <= orphans.ts_us and turns.slot >= orphans.slot - {{ reach }}
    {% endif %}
    {{ 'union all' if not loop.last }}
    {% endfor %}
),

found as (
    select invocation_key, user_key, session_key, slot, ts_us, turn_key, turn_us, null::string as doubt from candidates
    union all
    select invocation_key, user_key, session_key, slot, ts_us, turn_key, turn_us, doubt from doubtful
)

select
    invocation_key as logged_key,
    ts_us as logged_us,
    user_key,
    session_key,
    turn_key,
    doubt,
    {{ utc_day('slot') }} as utc_day
from found
qualify
    row_number() over (
        partition by invocation_key, ts_us, user_key, session_key
        order by doubt nulls first, abs(ts_us - turn_us), turn_key
    ) = 1
