with
suites as (
    select * from {{ source('plan', 'suites') }}
),

versions as (
    select
        suites.suite_id,
        trials.arm,
        trials.variant_digest,
        count(*) as delivered,
        count(case when trials.ts_us >= suites.future_us then 1 end) as future
    from {{ source('raw', 'trials') }} as trials
    inner join suites on trials.experiment = suites.logged_as
    inner join {{ source('plan', 'suite_arms') }} as arms on suites.suite_id = arms.suite_id and trials.arm = arms.arm
    where trials.problem is null
    group by all
)

select
    suite_id,
    'trials' as log,
    arm,
    sum(delivered)::bigint as delivered,
    sum(future)::bigint as future,
    bool_or(future = delivered) as hides_a_version
from versions
group by suite_id, arm
having sum(future) > 0
union all
select
    trials.suite_id,
    'scores' as log,
    trials.arm,
    count(*) as delivered,
    count(case when scores.ts_us >= suites.future_us then 1 end) as future,
    false as hides_a_version
from {{ source('raw', 'scores') }} as scores
inner join {{ ref('int_trials') }} as trials on scores.invocation_key = trials.invocation_key
inner join suites on trials.suite_id = suites.suite_id
where scores.problem is null
group by trials.suite_id, trials.arm
having max(scores.ts_us) >= min(suites.future_us)
