{{ config(pre_hook="{{ stop_pruning_by_joins() }}", post_hook="{{ resume_pruning_by_joins() }}") }}
{% set by_id = 'over (partition by scope_id, user_key, logged_key order by started_us, arm)' %}
{% set row = 'scope_id, filed_day, row_day, look_day, is_excluded, copy, logged_user_key, ts_us, allowed_us,
    event, value, attributes, event_id, logged_session_id, further' %}

with
slots as (
    {{ stale_row_slots() }}
),

outcomes as (
    select
        slots.scope_id,
        slots.filed_day,
        slots.row_day,
        slots.look_day,
        slots.is_excluded,
        outcomes.copy,
        outcomes.user_key as logged_user_key,
        outcomes.session_key as named_key,
        outcomes.ts_us,
        outcomes.event,
        outcomes.value,
        outcomes.attributes,
        outcomes.event_id,
        outcomes.session_id as logged_session_id,
        outcomes.further,
        scopes.spans_sessions,
        scopes.joins_by_session,
        outcomes.ts_us + slots.clock_skew_us as allowed_us,
        -- What starts later than this has no bearing on the row.
        least(outcomes.ts_us + 86400000000, slots.horizon_us) as known_us
    from {{ ref('base_outcomes') }} as outcomes
    inner join slots on outcomes.slot = slots.slot
    inner join {{ source('plan', 'scopes') }} as scopes on slots.scope_id = scopes.scope_id
),

sessions as (
    select * from {{ ref('fct_sessions') }}
    where {{ is_stale('scope_id') }}
),

-- An id stands for a session from `from_us` until `until_us`. A pause or a second unit gives it several.
named as (
    select
        scope_id,
        user_key,
        logged_key,
        session_key,
        started_us,
        unit_key,
        is_counted,
        {% if var('has_session_gaps') or var('has_units') %}
        case when row_number() {{ by_id }} > 1 then started_us end as from_us,
        lead(started_us) {{ by_id }} as until_us
        {% else %}
        null::bigint as from_us,
        null::bigint as until_us
        {% endif %}
    from sessions
    semi join outcomes on sessions.scope_id = outcomes.scope_id and sessions.logged_key = outcomes.named_key
    where logged_key != 0
),

matched as (
    select
        outcomes.*,
        named.session_key as own_key,
        named.unit_key as own_unit_key,
        named.started_us as own_started_us,
        coalesce(named.started_us <= allowed_us and (named.is_counted or not spans_sessions), false) as is_matched
    from outcomes
    left join named
        on
            outcomes.scope_id = named.scope_id
            and outcomes.logged_user_key = named.user_key
            and outcomes.named_key = named.logged_key
            and {{ spans('named', 'outcomes') }}
),

unmatched as (
    select * from matched
    where not is_matched
),

candidates as (
    select
        *,
        count(*) over (partition by scope_id, user_key, started_us) > 1 as is_tied
    from sessions
    semi join unmatched on sessions.scope_id = unmatched.scope_id and sessions.user_key = unmatched.logged_user_key
),

tied_ids as (
    select exposures.user_key, exposures.session_key, min(exposures.session_id) as session_id
    from {{ ref('stg_exposures') }} as exposures
    semi join candidates on exposures.session_key = candidates.logged_key and candidates.is_tied
    group by all
),

-- The user's latest session at any time, or their first before that.
latest as (
    select
        candidates.scope_id,
        candidates.user_key,
        candidates.session_key,
        candidates.unit_key,
        candidates.started_us,
        tied_ids.session_id,
        case when row_number() over in_order > 1 then candidates.started_us end as from_us,
        lead(candidates.started_us) over in_order as until_us,
        -- Where the exposures name no session, one takes any outcome, until a named one starts.
        bool_and(candidates.logged_key = 0) over in_order as takes_any
    from candidates
    left join tied_ids on candidates.user_key = tied_ids.user_key and candidates.logged_key = tied_ids.session_key
    window in_order as (
        partition by candidates.scope_id, candidates.user_key
        order by candidates.started_us, tied_ids.session_id nulls first
    )
),

users as (
    select distinct scope_id, user_key from candidates
),

-- When each of their sessions began, and when it was taken up again after a pause.
starts as (
    select
        users.scope_id, exposures.user_key, exposures.session_key as logged_key, min(ts_us) as started_us,
        true as is_first
    from {{ ref('stg_exposures') }} as exposures
    inner join users on exposures.user_key = users.user_key
    group by all
    {% if var('has_session_gaps') %}
    union all
    select users.scope_id, exposures.user_key, exposures.session_key, exposures.ts_us, false as is_first
    from {{ ref('stg_exposures') }} as exposures
    inner join users on exposures.user_key = users.user_key
    inner join {{ source('plan', 'scopes') }} as scopes on users.scope_id = scopes.scope_id and scopes.gap_us is not null
    qualify scopes.gap_us <= exposures.ts_us - lag(exposures.ts_us) over (
        partition by users.scope_id, exposures.user_key, exposures.session_key order by exposures.ts_us
    )
    {% endif %}
),

-- The same users' sessions that began outside the scope, each until the next such one.
outside as (
    select
        scope_id,
        user_key,
        started_us,
        started_us as from_us,
        lead(started_us) over (partition by scope_id, user_key order by started_us) as until_us
    from starts
    anti join candidates using (scope_id, user_key, logged_key, started_us)
),

-- The first user to have a session id, and when a second one had it.
first_owners as (
    select scope_id, logged_key, user_key, lead(started_us) over in_order as shared_us
    from named
    semi join unmatched on named.scope_id = unmatched.scope_id and named.logged_key = unmatched.named_key
    where from_us is null
    window in_order as (partition by scope_id, logged_key order by started_us, user_key)
    qualify row_number() over in_order = 1
),

logged_sessions as (
    select exposures.session_key, min(exposures.ts_us) as first_us
    from {{ ref('stg_exposures') }} as exposures
    semi join unmatched on exposures.session_key = unmatched.named_key and unmatched.named_key != 0
    group by all
),

linked as (
    select
        unmatched.*,
        latest.session_key as latest_key,
        others.user_key as other_user_key,
        others.session_key as other_key,
        case
            -- A unit's window takes its outcomes whichever session they name.
            when
                spans_sessions
                and latest.started_us <= allowed_us
                and latest.unit_key = coalesce(own_unit_key, latest.unit_key)
                and (others.session_key is null or not joins_by_session)
                then 'latest'
            when unmatched.named_key = 0 or (latest.takes_any and latest.started_us <= allowed_us)
                then case
                    when outside.started_us is null then 'latest'
                    when latest.started_us between outside.started_us and allowed_us then 'latest'
                end
            -- Before a session's first turn in the test, its outcomes are of its earlier turns.
            when unmatched.own_key is not null then case when beginnings.started_us is null then 'own' end
            when latest.takes_any then 'latest'
            when others.session_key is not null then 'other_user'
            when coalesce(logged_sessions.first_us >= known_us, true) then 'unknown_session'
        end as link
    from unmatched
    left join latest
        on
            unmatched.scope_id = latest.scope_id
            and unmatched.logged_user_key = latest.user_key
            and {{ spans('latest', 'unmatched') }}
    left join outside
        on
            unmatched.scope_id = outside.scope_id
            and unmatched.logged_user_key = outside.user_key
            and {{ spans('outside', 'unmatched') }}
    left join starts as beginnings
        on
            unmatched.scope_id = beginnings.scope_id
            and unmatched.logged_user_key = beginnings.user_key
            and unmatched.named_key = beginnings.logged_key
            and beginnings.is_first
            and beginnings.started_us <= allowed_us
            and unmatched.own_started_us > allowed_us
    left join first_owners
        on
            unmatched.scope_id = first_owners.scope_id
            and unmatched.named_key = first_owners.logged_key
            and coalesce(first_owners.shared_us, known_us) >= known_us
    left join named as others
        on
            first_owners.scope_id = others.scope_id
            and first_owners.user_key = others.user_key
            and first_owners.logged_key = others.logged_key
            and {{ spans('others', 'unmatched') }}
    left join logged_sessions on unmatched.named_key = logged_sessions.session_key
),

owned as (
    select {{ row }}, 'own' as link, logged_user_key as user_key, own_key as session_key
    from matched
    where is_matched
    union all
    select
        {{ row }},
        link,
        case when link = 'other_user' then other_user_key else logged_user_key end as user_key,
        case
            when link = 'own' then own_key
            when link = 'other_user' then other_key
            when link is not null then latest_key
        end as session_key
    from linked
),

-- Few of all sessions have an outcome on these days.
owners as (
    select * from sessions
    semi join owned using (scope_id, user_key, session_key)
),

placed as (
    select
        owned.*,
        sessions.arm,
        sessions.unit_key,
        sessions.started_us,
        sessions.closes_us,
        sessions.day as session_day,
        case
            when owned.is_excluded or not sessions.is_counted then 'excluded'
            when sessions.day is null then 'not_in_test'
            when link = 'unknown_session' or (link = 'other_user' and not scopes.joins_by_session) then link
            when allowed_us < sessions.started_us then 'before_exposure'
            when ts_us >= sessions.closes_us then 'after_window'
            else 'counted'
        end as placement,
        scopes.role
    from owned
    inner join {{ source('plan', 'scopes') }} as scopes on owned.scope_id = scopes.scope_id
    left join owners as sessions
        on
            owned.scope_id = sessions.scope_id
            and owned.user_key = sessions.user_key
            and owned.session_key = sessions.session_key
)

select
    scope_id,
    filed_day,
    row_day,
    session_day as day,
    {{ first_look('copy', 'placement', 'session_day', 'look_day') }} as look_day,
    logged_user_key,
    user_key,
    session_key,
    unit_key,
    started_us,
    closes_us,
    arm,
    ts_us,
    event,
    value,
    attributes,
    event_id,
    logged_session_id,
    further,
    {{ fate('copy', 'placement') }} as fate,
    copy = 'kept' and placement = 'counted' as is_counted,
    {{ doubt_weight('copy', 'placement') }} as doubt_weight
from placed
where role = 'test' or (copy = 'kept' and placement = 'counted')
