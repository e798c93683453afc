with
suites as (
    select * from {{ source('plan', 'suites') }}
),

logged as (
    {% for log in ['model_calls', 'tool_calls', 'scores'] %}
    select '{{ log }}' as log, file_id, invocation_key, problem from {{ source('raw', log) }}
    {{ 'union all' if not loop.last }}
    {% endfor %}
),

own as (
    select trials.suite_id, logged.*
    from logged
    inner join {{ ref('int_trials') }} as trials on logged.invocation_key = trials.invocation_key
),

files as (
    select
        log,
        file_id,
        count(invocation_key) as named,
        count(*) - count(invocation_key) as nameless
    from logged
    where file_id in (
        select slots.file_id from {{ source('raw', 'file_slots') }} as slots
        where slots.problem is not null
    )
    group by all
),

parts as (
    select suite_id, log, count(*) as delivered, count(problem) as unusable from own
    group by all
    union all
    -- A row that names no run may be a trial's, unless the rest of its file is about other runs.
    select suites.suite_id, files.log, files.nameless as delivered, files.nameless as unusable
    from files
    cross join suites
    where
        files.named = 0
        or exists (
            select 1 from own
            where own.suite_id = suites.suite_id and own.file_id = files.file_id
        )
    union all
    select suite_id, 'trials' as log, delivered, unusable from {{ ref('trial_counts') }}
)

select
    suite_id,
    log,
    sum(delivered)::bigint as delivered,
    sum(unusable)::bigint as unusable
from parts
group by all
