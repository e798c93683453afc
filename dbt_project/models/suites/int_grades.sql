with

trials as (
    select * from {{ ref('int_trials') }}
    where is_ok
),

given as (
    select suite_id, trial_id, 'trials.score' as grader, ts_us, score, rationale
    from trials
    union all
    select trials.suite_id, trials.trial_id, scores.grader, scores.ts_us, scores.score, scores.rationale
    from {{ source('raw', 'scores') }} as scores
    inner join trials on scores.invocation_key = trials.invocation_key
    inner join {{ source('plan', 'suites') }} as suites on trials.suite_id = suites.suite_id
    where scores.problem is null and scores.ts_us < suites.future_us
),

scaled as (
    select
        given.suite_id,
        given.trial_id,
        given.grader,
        given.ts_us,
        given.rationale,
        case when given.score between 0 and suites.max_score then given.score / suites.max_score end as score,
        coalesce(given.score not between 0 and suites.max_score, false) as is_out_of_range,
        given.grader = suites.grader as is_chosen,
        coalesce(given.grader = suites.trusted_grader, false) as is_trusted
    from given
    inner join {{ source('plan', 'suites') }} as suites on given.suite_id = suites.suite_id
)

select * from scaled
qualify row_number() over (
    partition by trial_id, grader order by ts_us desc, score asc nulls last, rationale asc nulls last
) = 1
