{% set token %}'[^ ,;|"{}=:.' || chr(9) || chr(10) || chr(13) || ']+'{% endset %}
{% set whole_id %}'(?i)invocation.?id" *: *("[a-z0-9_.:/@#+=| -]+"|[0-9]+ *[,}])'{% endset %}
{% set object_start %}'(^|[^: ]) *[{] *("|$)'{% endset %}

with
designs as (
    select * from {{ source('plan', 'golden_sets') }}
),

logged as (
    select * from {{ ref('stg_delivered_rows') }}
),

own as (
    select trials.golden_set_id, logged.*
    from logged
    inner join {{ ref('fct_trials') }} as trials on logged.invocation_key = trials.invocation_key
),

files as (
    select
        log,
        file_id,
        count(invocation_key) as named,
        count(*) - count(invocation_key) as nameless
    from logged
    where
        file_id in (
            select slots.file_id from {{ source('raw', 'file_slots') }} as slots
            where slots.problem != 'excluded'
        )
    group by all
),

nameless as (
    select
        log,
        file_id,
        example,
        count(*) as row_count,
        -- A broken line is kept whole, except that the CSV reader gives at most 10,000 bytes of one.
        bool_or(
            case
                when problem not like 'the line is not %' then false
                when problem like '%CSV%' then problem not like '%too many columns' or length(example) >= 2000
                else {{ match_count('example', whole_id) }} < greatest({{ match_count('example', object_start) }}, 1)
            end
        ) as may_hide_an_id
    from logged
    where invocation_key is null and problem is not null
    group by log, file_id, example
),

id_tokens as (
    select golden_set_id, invocation_id, {{ each_match('invocation_id', token) }} as token
    from {{ ref('fct_trials') }}
    where exists (select 1 from nameless)
),

-- Each id is looked up by its rarest token, so that no row is compared with every trial.
rarest_tokens as (
    select golden_set_id, invocation_id, min_by(token, uses) as token
    from (select *, count(*) over (partition by token) as uses from id_tokens) as counted
    group by all
),

row_tokens as (
    select log, file_id, example, row_count, {{ each_match('example', token) }} as token
    from nameless
    where not may_hide_an_id
),

naming as (
    select distinct ids.golden_set_id, texts.log, texts.file_id, texts.example, texts.row_count
    from row_tokens as texts
    inner join rarest_tokens as ids on texts.token = ids.token and contains(texts.example, ids.invocation_id)
),

-- Each of these is a number of rows of one file that name no run, yet may be a trial's.
suspects as (
    select designs.golden_set_id, files.log, files.file_id, files.nameless as row_count
    from files
    cross join designs
    where
        files.named = 0
        or exists (
            select 1 from own
            where own.golden_set_id = designs.golden_set_id and own.file_id = files.file_id
        )
    union all
    select golden_set_id, log, file_id, sum(row_count) as row_count
    from (
        select golden_set_id, log, file_id, row_count from naming
        union all
        select designs.golden_set_id, nameless.log, nameless.file_id, nameless.row_count
        from nameless
        cross join designs
        where nameless.may_hide_an_id
    ) as by_text
    group by all
),

parts as (
    select golden_set_id, log, count(*) as delivered, count(problem) as unusable from own
    group by all
    union all
    select golden_set_id, log, max(row_count) as delivered, max(row_count) as unusable from suspects
    group by golden_set_id, log, file_id
)

select
    golden_set_id,
    log,
    sum(delivered)::bigint as delivered,
    sum(unusable)::bigint as unusable
from parts
group by all
