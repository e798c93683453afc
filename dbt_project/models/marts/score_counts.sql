with
scopes as (
    select * from {{ source('plan', 'scopes') }}
    where reads_scores and role = 'test' and {{ var('has_scores') }}
),

copies as (
    select
        scope_id,
        is_of_rubric,
        invocation_key,
        slot,
        ts_us,
        row_number() over newest_first = 1 as is_newest,
        ts_us = first_value(ts_us) over newest_first and score != first_value(score) over newest_first as is_tied
    from ({{ scope_scores() }}) as scores
    where {{ var('has_scores') }}
    window newest_first as (
        partition by scope_id, is_of_rubric, invocation_key, grader, label_for
        order by score is null asc, ts_us desc, score asc
    )
),

turns as (
    select turns.scope_id, turns.turn_key, turns.day, turns.is_counted, sessions.arm
    from {{ ref('fct_turns') }} as turns
    semi join scopes on turns.scope_id = scopes.scope_id
    semi join copies on turns.turn_key = copies.invocation_key
    inner join {{ ref('fct_sessions') }} as sessions
        on
            turns.scope_id = sessions.scope_id
            and turns.user_key = sessions.user_key
            and turns.session_key = sessions.session_key
    qualify row_number() over (partition by turns.scope_id, turns.turn_key order by turns.ts_us, sessions.arm) = 1
),

-- A score is dated by its turn. One of no turn in the test has only its own time.
placed as (
    select
        scopes.scope_id,
        coalesce(turns.day, slots.row_day) as row_day,
        turns.arm,
        case
            when not copies.is_of_rubric and turns.turn_key is not null then 'excluded'
            when copies.is_tied then 'conflicting_copy'
            when not copies.is_newest then 'repeat'
            when turns.is_counted then 'counted'
            when not turns.is_counted then 'excluded'
            else 'not_in_test'
        end as fate,
        copies.ts_us
    from copies
    inner join scopes on copies.scope_id = scopes.scope_id
    left join turns on scopes.scope_id = turns.scope_id and copies.invocation_key = turns.turn_key
    left join {{ source('plan', 'row_slots') }} as slots
        on scopes.scope_id = slots.scope_id and copies.slot = slots.slot
)

select scope_id, row_day, arm, fate, min(ts_us) as first_us, count(*) as row_count
from placed
where row_day >= 0
group by all
