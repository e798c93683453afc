{# How long before an assignment a turn may have begun and still be under way: with a call after it, or with no call. #}
{% set hour, minute = 3600000000, 60000000 %}

with
logged as (
    select
        user_key,
        experiment,
        arm,
        ts_us,
        attributes,
        further,
        lag(arm) over (
            partition by user_key, experiment
            order by ts_us, arm, {{ sortable_array('attributes') }} nulls last, further nulls last
        ) as earlier_arm
    from {{ source('raw', 'assignments') }}
    where problem is null and experiment in (select scopes.logged_as from {{ source('plan', 'scopes') }} as scopes)
),

-- A flag service logs each evaluation, and most repeat the last.
changes as (
    select
        *,
        lag(ts_us) over (partition by user_key, experiment order by ts_us, arm) as earlier_us
    from logged
    where arm is distinct from earlier_arm
),

last_turns as (
    select changes.user_key, changes.experiment, changes.ts_us, turns.ts_us as turn_us, turns.invocation_key
    from changes
    inner join {{ source('raw', 'exposures') }} as turns
        on changes.user_key = turns.user_key and turns.ts_us between changes.ts_us - {{ hour }} and changes.ts_us
    -- A turn keeps the first arm that it was given.
    where turns.problem is null and turns.ts_us > coalesce(changes.earlier_us, 0)
    qualify turns.ts_us = max(turns.ts_us) over (partition by changes.user_key, changes.experiment, changes.ts_us)
),

under_way as (
    select last_turns.user_key, last_turns.experiment, last_turns.turn_us, last_turns.ts_us
    from last_turns
    left join {{ source('raw', 'model_calls') }} as calls
        on last_turns.invocation_key = calls.invocation_key and calls.problem is null
    group by last_turns.user_key, last_turns.experiment, last_turns.turn_us, last_turns.ts_us
    having coalesce(max(calls.ts_us), last_turns.turn_us + {{ minute }}) >= last_turns.ts_us
)

select
    changes.user_key,
    changes.experiment,
    changes.arm,
    changes.attributes,
    changes.further,
    coalesce(under_way.turn_us, changes.ts_us) as from_us,
    lead(coalesce(under_way.turn_us, changes.ts_us), 1, 4611686018427387904) over (
        partition by changes.user_key, changes.experiment order by changes.ts_us, changes.arm
    ) as until_us
from changes
left join under_way
    on
        changes.user_key = under_way.user_key
        and changes.experiment = under_way.experiment
        and changes.ts_us = under_way.ts_us
        and under_way.turn_us > coalesce(changes.earlier_us, 0)
