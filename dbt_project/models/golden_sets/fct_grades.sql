with

trials as (
    select * from {{ ref('fct_trials') }}
    where is_ok
),

given as (
    select golden_set_id, trial_id, 'trials.score' as grader, null as score_id, ts_us, score, rationale
    from trials
    union all
    select
        trials.golden_set_id, trials.trial_id, scores.grader, scores.score_id, scores.ts_us,
        scores.score, scores.rationale
    from {{ usable('scores') }} as scores
    inner join trials on scores.invocation_key = trials.invocation_key
    inner join {{ source('plan', 'golden_sets') }} as designs on trials.golden_set_id = designs.golden_set_id
    left join {{ source('plan', 'golden_set_graders') }} as graders
        on trials.golden_set_id = graders.golden_set_id and scores.grader = graders.grader
    -- A rubric's scores count while the design has it, and so not after it was renamed.
    where
        scores.ts_us < designs.future_us
        and coalesce(
            scores.rubric_digest = graders.rubric_digest,
            scores.rubric_digest is null or graders.grader is not null
            or scores.grader in (designs.grader, designs.trusted_grader)
        )
),

scaled as (
    select
        given.golden_set_id,
        given.trial_id,
        given.grader,
        given.score_id,
        given.ts_us,
        given.rationale,
        case when given.score between 0 and designs.max_score then given.score / designs.max_score end as score,
        coalesce(given.score not between 0 and designs.max_score, false) as is_out_of_range,
        given.grader = designs.grader as is_chosen,
        coalesce(given.grader = designs.trusted_grader, false) as is_trusted
    from given
    inner join {{ source('plan', 'golden_sets') }} as designs on given.golden_set_id = designs.golden_set_id
),

newest as (
    select * from scaled
    qualify row_number() over (
        partition by trial_id, grader, score_id
        order by
            ts_us {{ 'asc' if var('copies').get('scores') == 'earliest' else 'desc' }},
            score asc nulls last, rationale asc nulls last
    ) = 1
)

-- Scores with different ids all count. The rationale is that of the lowest.
select
    golden_set_id, trial_id, grader, score_id, ts_us, rationale, is_chosen, is_trusted,
    mean_score as score, any_out_of_range as is_out_of_range
from (
    select
        *,
        avg(score) over of_grader as mean_score,
        bool_or(is_out_of_range) over of_grader as any_out_of_range,
        row_number() over (partition by trial_id, grader order by score nulls last, score_id) as place
    from newest
    window of_grader as (partition by trial_id, grader)
) as ranked
where place = 1
