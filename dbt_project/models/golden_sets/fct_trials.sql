with

delivered as (
    select
        trials.*,
        designs.golden_set_id,
        designs.is_sequential,
        designs.from_us is not null and trials.status in ('shed', 'expired') as was_not_run,
        arms.arm_index,
        count(*) over (partition by designs.golden_set_id, {{ trial_id_parts('trials') | join(', ') }}) as copies
    from {{ source('raw', 'trials') }} as trials
    inner join {{ source('plan', 'golden_sets') }} as designs
        on trials.experiment = designs.logged_as and trials.ts_us < coalesce(designs.until_us, trials.ts_us + 1)
    inner join {{ source('plan', 'golden_set_arms') }} as arms
        on designs.golden_set_id = arms.golden_set_id and trials.arm = arms.arm
    left join {{ source('plan', 'golden_set_cases') }} as cases
        on designs.golden_set_id = cases.golden_set_id and trials.case_id = cases.case_id
    where
        trials.problem is null
        and trials.ts_us < designs.future_us
        and trials.ts_us >= coalesce(designs.from_us, 0)
        -- A shadow's pairs from before its candidate, tools or fields were changed.
        and not coalesce(trials.case_digest like designs.any_harness and trials.case_digest != designs.harness, false)
        and (cases.case_id is not null or not designs.has_cases)
    qualify
        trials.row_key is null
        or row_number() over (
            partition by designs.golden_set_id, {{ trial_id_parts('trials') | join(', ') }}
            order by
                trials.ts_us {{ 'desc' if var('copies').get('trials') == 'latest' else 'asc' }},
                {% for name in trial_values() %}
                trials.{{ name }} asc nulls last,
                {% endfor %}
                trials.row_key asc
        ) = 1
),

with_newest as (
    select
        {% for name in ['variant_digest', 'code_digest'] %}
        first_value({{ name }}) over (
            partition by golden_set_id, arm_index
            order by
                coalesce(was_not_run, false), ts_us desc, variant_digest desc nulls last, code_digest desc nulls last
        ) as newest_{{ name }},
        {% endfor %}
        first_value(case_digest) over (
            partition by golden_set_id, case_id order by case_digest is null, ts_us desc, case_digest desc
        ) as newest_case_digest,
        first_value(draw_series) over (
            partition by golden_set_id order by ts_us desc, draw_series desc nulls last
        ) as newest_draw_series,
        count(case when was_not_run then 1 end) over (partition by golden_set_id, case_id) as not_run,
        *
    from delivered
),

counting as (
    select * from with_newest
    where
        not_run = 0
        and variant_digest is not distinct from newest_variant_digest
        and code_digest is not distinct from newest_code_digest
        and coalesce(case_digest = newest_case_digest, true)
        and (draw_series is not distinct from newest_draw_series or not is_sequential)
    -- A sequential run logs the stored trials that it takes in again, under its own series.
    qualify
        invocation_id is null
        or rank() over (
            partition by golden_set_id, arm_index, case_id, invocation_id order by draw_series nulls first
        ) = 1
)

select
    *,
    -- A case that is drawn again says nothing new about other cases.
    coalesce(draw = min(draw) over (partition by golden_set_id, case_id), false) as is_first_draw,
    row_number() over (
        order by
            golden_set_id, case_id, arm_index, ts_us, row_key nulls last, score nulls last, latency_ms nulls last,
            status nulls last, output nulls last, rationale nulls last
    ) as trial_id
from counting
