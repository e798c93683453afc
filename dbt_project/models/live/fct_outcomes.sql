with
outcomes as (
    select outcomes.*, slots.scope_id, slots.day
    from {{ ref('stg_outcomes') }} as outcomes
    inner join {{ source('plan', 'slots') }} as slots on outcomes.slot = slots.slot
    where {{ is_stale('slots.scope_id', 'slots.day') }}
),

sessions as (
    select * from {{ ref('fct_sessions') }} -- noqa: RF02
    semi join outcomes using (scope_id, user_key)
    where {{ is_stale('scope_id') }}
),

-- Where the exposures name no session, the user's one session takes any outcome, until a named one starts.
unnamed_sessions as (
    select
        *,
        min(case when session_key != 0 then started_us end) over (partition by scope_id, user_key) as until_us
    from sessions
    where
        user_key in (
            select unnamed.user_key from sessions as unnamed
            where unnamed.session_key = 0
        )
    qualify session_key = 0
),

candidates as (
    select
        *,
        count(*) over (partition by scope_id, user_key, started_us) > 1 as is_tied
    from sessions
    where user_key in (
        select outcomes.user_key from outcomes
        where outcomes.session_key = 0
    )
),

tied_ids as (
    select
        exposures.user_key,
        exposures.session_key,
        min(exposures.session_id) as session_id
    from {{ ref('stg_exposures') }} as exposures
    semi join candidates on exposures.session_key = candidates.session_key and candidates.is_tied
    group by all
),

-- An outcome that names no session goes to the user's latest.
latest_sessions as (
    select
        candidates.*,
        lead(candidates.started_us) over (
            partition by candidates.scope_id, candidates.user_key
            order by candidates.started_us, tied_ids.session_id nulls first
        ) as until_us
    from candidates
    left join tied_ids on candidates.user_key = tied_ids.user_key and candidates.session_key = tied_ids.session_key
)

{% for owners, rule in [
    ('sessions', 'outcomes.session_key != 0 and outcomes.session_key = owners.session_key'),
    ('unnamed_sessions', 'outcomes.session_key != 0'),
    ('latest_sessions', 'outcomes.session_key = 0'),
] %}
select
    outcomes.scope_id,
    outcomes.day,
    owners.day as session_day,
    owners.user_key,
    owners.session_key,
    outcomes.ts_us,
    outcomes.event,
    outcomes.value,
    owners.is_counted and outcomes.ts_us < owners.closes_us as is_counted
from outcomes
inner join {{ owners }} as owners
    on
        outcomes.scope_id = owners.scope_id
        and outcomes.user_key = owners.user_key
        and outcomes.ts_us >= owners.started_us
        and {{ rule }}
{% if not loop.first %}
where outcomes.ts_us < coalesce(owners.until_us, outcomes.ts_us + 1)
{% endif %}
{{ 'union all' if not loop.last }}
{% endfor %}
