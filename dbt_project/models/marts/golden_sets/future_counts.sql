with
designs as (
    select * from {{ source('plan', 'golden_sets') }}
),

versions as (
    select
        designs.golden_set_id,
        trials.arm,
        trials.variant_digest,
        count(*) as delivered,
        count(case when trials.ts_us >= designs.future_us then 1 end) as future
    from {{ source('raw', 'trials') }} as trials
    inner join designs on trials.experiment = designs.logged_as
    inner join {{ source('plan', 'golden_set_arms') }} as arms
        on designs.golden_set_id = arms.golden_set_id and trials.arm = arms.arm
    where trials.problem is null
    group by all
)

select
    golden_set_id,
    'trials' as log,
    arm,
    sum(delivered)::bigint as delivered,
    sum(future)::bigint as future,
    bool_or(future = delivered) as hides_a_version
from versions
group by golden_set_id, arm
having sum(future) > 0
union all
select
    trials.golden_set_id,
    'scores' as log,
    trials.arm,
    count(*) as delivered,
    count(case when scores.ts_us >= designs.future_us then 1 end) as future,
    false as hides_a_version
from {{ usable('scores') }} as scores
inner join {{ ref('fct_trials') }} as trials on scores.invocation_key = trials.invocation_key
inner join designs on trials.golden_set_id = designs.golden_set_id
group by trials.golden_set_id, trials.arm
having max(scores.ts_us) >= min(designs.future_us)
