with
designs as (
    select * from {{ source('plan', 'golden_sets') }}
),

-- An arm that stands alone is a candidate, and no baseline.
baselines as (
    select golden_set_id, min(case when arm_index = 0 then arm end) as arm
    from {{ source('plan', 'golden_set_arms') }}
    group by golden_set_id
    having count(*) > 1
),

newest as (
    select golden_set_id, max(ts_us) as ts_us from {{ ref('fct_trials') }}
    group by all
),

-- Designs that name one file of cases share their attempts.
tried as (
    select distinct
        designs.golden_set_id,
        trials.case_id,
        concat_ws('/', trials.arm, trials.variant_digest, trials.code_digest) as candidate,
        trials.case_digest
    from designs
    inner join newest on designs.golden_set_id = newest.golden_set_id
    inner join designs as peers on designs.golden_set_id = peers.golden_set_id or designs.cases_file = peers.cases_file
    inner join {{ source('raw', 'trials') }} as trials on peers.logged_as = trials.experiment
    left join baselines on peers.golden_set_id = baselines.golden_set_id
    where
        trials.problem is null
        and trials.ts_us between coalesce(designs.from_us, 0) and newest.ts_us
        and trials.arm is distinct from baselines.arm
        and coalesce(trials.status, '') not in ('shed', 'expired')
),

-- A fresh start gives every case a new digest, and an edit to a few cases is no new attempt.
by_case as (
    select golden_set_id, count(*) as tries from tried
    group by golden_set_id, case_id
),

counts as (
    select golden_set_id, count(distinct candidate) as attempts from tried
    group by all
    union all
    select golden_set_id, floor(median(tries)) as attempts from by_case
    group by all
)

select golden_set_id, max(attempts)::bigint as attempts from counts
group by all
