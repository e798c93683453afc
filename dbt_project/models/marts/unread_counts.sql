with
files as (
    select file_id, min(slot) as first_slot from {{ ref('stg_file_slots') }}
    group by all
),

unread as (
    select *, 1 as row_count from {{ ref('stg_unusable_rows') }}
    union all
    select
        log, file_id, slot, problem, null as user_key, null as session_key, null as invocation_key, null as event,
        row_count
    from {{ ref('stg_file_slots') }}
    where problem = 'excluded' or (problem is not null and log = 'scores')
),

-- A row without a usable time takes the first time in its file.
timed as (
    select unread.*, coalesce(unread.slot, files.first_slot) as known_slot
    from unread
    inner join files on unread.file_id = files.file_id
),

dated as (
    select slots.scope_id, slots.row_day, timed.*
    from timed
    inner join {{ source('plan', 'row_slots') }} as slots on timed.known_slot = slots.slot
    where slots.role = 'test' and slots.row_day >= 0
    union all
    select scopes.scope_id, 0 as row_day, timed.*
    from timed
    cross join {{ source('plan', 'scopes') }} as scopes
    where timed.known_slot is null and scopes.role = 'test'
),

-- What is left of a row's ids can still tell whose it is.
{% for owners, facts, own_key, row_key in [
    ('session_owners', 'fct_sessions', 'logged_key', 'session_key'),
    ('turn_owners', 'fct_turns', 'turn_key', 'invocation_key'),
] %}
{{ owners }} as (
    select facts.scope_id, facts.{{ own_key }} as {{ row_key }}, min(facts.user_key) as user_key
    from {{ ref(facts) }} as facts
    semi join timed on facts.{{ own_key }} = timed.{{ row_key }}
    group by all
    having count(distinct facts.user_key) = 1
),
{% endfor %}

owned as (
    select dated.*, coalesce(dated.user_key, session_owners.user_key, turn_owners.user_key) as owner_key
    from dated
    left join session_owners
        on dated.scope_id = session_owners.scope_id and dated.session_key = session_owners.session_key
    left join turn_owners on dated.scope_id = turn_owners.scope_id and dated.invocation_key = turn_owners.invocation_key
),

arms as (
    select sessions.scope_id, sessions.user_key, min(sessions.day) as day, min(sessions.arm) as arm
    from {{ ref('fct_sessions') }} as sessions
    semi join owned on sessions.user_key = owned.owner_key
    group by all
)

select
    owned.scope_id,
    owned.row_day,
    owned.log,
    owned.problem,
    arms.arm,
    owned.event,
    count(distinct owned.owner_key) as users,
    sum(owned.row_count)::bigint as row_count
from owned
left join arms on owned.scope_id = arms.scope_id and owned.owner_key = arms.user_key and owned.row_day >= arms.day
group by all
