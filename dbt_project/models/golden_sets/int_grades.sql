with

trials as (
    select * from {{ ref('int_trials') }}
    where is_ok
),

given as (
    select golden_set_id, trial_id, 'trials.score' as grader, ts_us, score, rationale
    from trials
    union all
    select trials.golden_set_id, trials.trial_id, scores.grader, scores.ts_us, scores.score, scores.rationale
    from {{ source('raw', 'scores') }} as scores
    inner join trials on scores.invocation_key = trials.invocation_key
    inner join {{ source('plan', 'golden_sets') }} as golden_sets on trials.golden_set_id = golden_sets.golden_set_id
    where scores.problem is null and scores.ts_us < golden_sets.future_us
),

scaled as (
    select
        given.golden_set_id,
        given.trial_id,
        given.grader,
        given.ts_us,
        given.rationale,
        case when given.score between 0 and golden_sets.max_score then given.score / golden_sets.max_score end as score,
        coalesce(given.score not between 0 and golden_sets.max_score, false) as is_out_of_range,
        given.grader = golden_sets.grader as is_chosen,
        coalesce(given.grader = golden_sets.trusted_grader, false) as is_trusted
    from given
    inner join {{ source('plan', 'golden_sets') }} as golden_sets on given.golden_set_id = golden_sets.golden_set_id
)

select * from scaled
qualify row_number() over (
    partition by trial_id, grader order by ts_us desc, score asc nulls last, rationale asc nulls last
) = 1
