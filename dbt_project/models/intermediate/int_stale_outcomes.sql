{{ config(materialized='table') }}

with

sessions as (
    select * from {{ ref('int_stale_sessions') }}
),

outcomes as (
    select * from {{ ref('stg_outcomes') }}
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
    owners.scope_id,
    owners.user_key,
    owners.session_key,
    owners.day,
    owners.closes_us,
    outcomes.ts_us,
    outcomes.event,
    outcomes.value,
    owners.is_stale and outcomes.ts_us < owners.closes_us as is_stale
from outcomes
inner join {{ owners }} as owners
    on outcomes.user_key = owners.user_key and outcomes.ts_us >= owners.started_us and {{ rule }}
{% if not loop.first %}
where outcomes.ts_us < coalesce(owners.until_us, outcomes.ts_us + 1)
{% endif %}
{{ 'union all' if not loop.last }}
{% endfor %}
