with

delivered as (
    select
        trials.*,
        suites.suite_id,
        arms.arm_index
    from {{ source('raw', 'trials') }} as trials
    inner join {{ source('plan', 'suites') }} as suites
        on trials.experiment = suites.logged_as and trials.ts_us < coalesce(suites.until_us, trials.ts_us + 1)
    inner join {{ source('plan', 'suite_arms') }} as arms on suites.suite_id = arms.suite_id and trials.arm = arms.arm
    left join {{ source('plan', 'suite_cases') }} as cases
        on suites.suite_id = cases.suite_id and trials.case_id = cases.case_id
    where trials.problem is null and (cases.case_id is not null or not suites.has_cases)
    qualify
        trials.row_key is null
        or row_number() over (partition by suites.suite_id, trials.row_key order by trials.file_id) = 1
),

with_newest as (
    select
        {% for digest, owner in [('variant_digest', 'arm_index'), ('case_digest', 'case_id')] %}
        first_value({{ digest }}) over (
            partition by suite_id, {{ owner }} order by {{ digest }} is null, ts_us desc, {{ digest }} desc
        ) as newest_{{ digest }},
        {% endfor %}
        *
    from delivered
)

select
    *,
    row_number() over (
        order by suite_id, case_id, arm_index, ts_us, row_key, score, latency_ms, status, output, rationale
    ) as trial_id
from with_newest
where variant_digest is not distinct from newest_variant_digest and case_digest is not distinct from newest_case_digest
