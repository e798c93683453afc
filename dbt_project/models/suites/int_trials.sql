with

delivered as (
    select
        trials.*,
        suites.suite_id,
        suites.is_sequential,
        suites.from_us is not null and trials.status in ('shed', 'expired') as was_not_run,
        arms.arm_index
    from {{ source('raw', 'trials') }} as trials
    inner join {{ source('plan', 'suites') }} as suites
        on trials.experiment = suites.logged_as and trials.ts_us < coalesce(suites.until_us, trials.ts_us + 1)
    inner join {{ source('plan', 'suite_arms') }} as arms on suites.suite_id = arms.suite_id and trials.arm = arms.arm
    left join {{ source('plan', 'suite_cases') }} as cases
        on suites.suite_id = cases.suite_id and trials.case_id = cases.case_id
    where
        trials.problem is null
        and trials.ts_us < suites.future_us
        and trials.ts_us >= coalesce(suites.from_us, 0)
        -- A shadow's pairs from before its candidate, tools or fields were changed.
        and not coalesce(trials.case_digest like 'harness:%' and trials.case_digest != suites.harness, false)
        and (cases.case_id is not null or not suites.has_cases)
    qualify
        trials.row_key is null
        or row_number() over (partition by suites.suite_id, trials.row_key order by trials.file_id) = 1
),

with_newest as (
    select
        first_value(variant_digest) over (
            partition by suite_id, arm_index
            order by coalesce(was_not_run, false), ts_us desc, variant_digest desc nulls last
        ) as newest_variant_digest,
        first_value(case_digest) over (
            partition by suite_id, case_id order by case_digest is null, ts_us desc, case_digest desc
        ) as newest_case_digest,
        first_value(draw_series) over (
            partition by suite_id order by ts_us desc, draw_series desc nulls last
        ) as newest_draw_series,
        count(case when was_not_run then 1 end) over (partition by suite_id, case_id) as not_run,
        *
    from delivered
)

select
    *,
    row_number() over (
        order by
            suite_id, case_id, arm_index, ts_us, row_key nulls last, score nulls last, latency_ms nulls last,
            status nulls last, output nulls last, rationale nulls last
    ) as trial_id
from with_newest
where
    not_run = 0
    and variant_digest is not distinct from newest_variant_digest
    and coalesce(case_digest = newest_case_digest, true)
    and (draw_series is not distinct from newest_draw_series or not is_sequential)
