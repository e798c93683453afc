"""The short queries about golden sets and shadows. Each answers for all of them, and every build asks it anew."""

from liftgate.design.expressions.terms import Terms
from liftgate.warehouse.summaries.fates import UNOWNED_SUMS, status_class

LOGGED = "raw.trials as trials join plan.golden_sets as designs on trials.experiment = designs.logged_as"

CASE_FIELDS = (
    "select distinct golden_set_id, arm_index, case_id, attributes from fct_trials where attributes is not null"
)

CONTRACT_COUNTS = """
    select
        golden_set_id, contract_index, arm_index, count(*) as trials, count_if(is_broken)::bigint as violations,
        count_if(is_unchecked and not is_broken)::bigint as unchecked,
        min(case when is_broken then case_id end) as example_case
    from fct_contract_checks group by all"""

GRADER_SUMS = """
    select
        golden_set_id, arm_index, case_id, grader, is_first_draw, recheck is not null as is_recheck,
        count(grades.score) as scored,
        count(case when grades.score >= pass_mark then 1 end) as passes,
        count(case when 1 - grades.score >= pass_mark then 1 end) as losses,
        coalesce(sum(grades.score), 0)::double as score, count_if(grades.is_out_of_range)::bigint as out_of_range
    from fct_grades as grades join fct_trial_results using (golden_set_id, trial_id)
    where grader != 'trials.score' group by all"""

GRADER_PAIRS = """
    select golden_set_id, grader, arm_index, case_id, grades.score, trusted_score, count(*) as trials
    from fct_grades as grades join fct_trial_results using (golden_set_id, trial_id)
    where trusted_score is not null and not is_trusted
        and (grader != 'trials.score' or grades.score is not null or is_chosen)
    group by all"""

WRITES = """
    select golden_set_id, arm_index, case_id, tool, arguments, ts_us from fct_trial_calls
    semi join (select golden_set_id from plan.golden_sets where harness is not null) as shadows using (golden_set_id)
    where effect = 'write'"""

TOOL_STATUSES = f"""
    select distinct golden_set_id, arm_index, {status_class("status")} as status
    from stg_tool_calls join (select golden_set_id, arm_index, invocation_key from fct_trials) as trials
        using (invocation_key)"""

PRICED_MODELS = """
    select
        golden_set_id, arm_index, model_version, bool_or(has_default_price) as has_default_price,
        max(priced_input_tokens) as most_input_tokens, min(calls.ts_us) as first_us, max(calls.ts_us) as last_us
    from fct_trials join stg_model_calls as calls using (invocation_key)
    where priced_input_tokens is not null group by all"""

PATHS = """
    select distinct golden_set_id, case_id, tools from fct_trial_results where invocation_key is not null
    qualify sum(tool_calls + model_calls) over (partition by golden_set_id) > 0"""

# Whole cases in a random order, so that arms can be permuted within them.
TRACES = """
    select
        golden_set_id, arm_index, case_id, trial_id, tools, tools_ok, is_ok, latency_ms, input_tokens, output_tokens,
        cached_tokens,
        nullif(model_calls, 0) as model_calls, length(output) as output_length
    from (
        select * from fct_trial_results where recheck is null
        qualify row_number() over (partition by golden_set_id, arm_index, case_id order by trial_id) <= 50
    ) as trials
    qualify rank() over (partition by golden_set_id, arm_index order by md5(case_id)) <= 2000"""

# Production's are those of its newest four weeks, and have no golden_set_id.
STEP_COUNTS = """
    with
    calls as (
        select invocation_key, 'tool' as kind, tool as name, is_ok from stg_tool_calls
        union all
        select invocation_key, 'model', model_version, true from stg_model_calls where model_version is not null
    ),
    runs as (
        select golden_set_id, invocation_key from fct_trials
        union all
        select distinct null::int, invocation_key from stg_exposures where slot >= (
            select max(slot) - 28 * 96 from stg_exposures where ts_us < (select min(future_us) from plan.golden_sets)
        )
    )
    select golden_set_id, kind, name, is_ok, count(*) as calls
    from calls join runs using (invocation_key) group by all"""

TRIAL_COUNTS = """
    select
        golden_set_id, arm, count(*) as delivered, count(problem) as unusable,
        count(case when status = 'shed' and is_in_period then 1 end) as shed,
        count(case when status = 'expired' and is_in_period then 1 end) as expired
    from (
        select *, ts_us between coalesce(from_us, 0) and coalesce(until_us - 1, ts_us) as is_in_period
        from raw.trials join plan.golden_sets on coalesce(experiment, logged_as) = logged_as
    ) as trials
    where problem is distinct from 'excluded' group by all"""

FUTURE_COUNTS = f"""
    with versions as (
        select 'trials' as log, golden_set_id, arm, variant_digest, ts_us >= future_us as is_future
        from {LOGGED} join plan.golden_set_arms using (golden_set_id, arm) where problem is null
        union all
        select 'scores', golden_set_id, arm, null, scores.ts_us >= future_us
        from raw.scores as scores join fct_trials using (invocation_key) join plan.golden_sets using (golden_set_id)
        where scores.problem is null
    )
    select
        golden_set_id, log, arm, sum(delivered)::bigint as delivered, sum(future)::bigint as future,
        bool_or(future = delivered and log = 'trials') as hides_a_version
    from (
        select log, golden_set_id, arm, variant_digest, count(*) as delivered, count_if(is_future) as future
        from versions group by all
    ) as counted
    group by golden_set_id, log, arm having sum(future) > 0"""

# Designs that name one file of cases share their attempts. An arm that stands alone is a candidate, and no baseline.
# A fresh start gives every case a new digest, and an edit to a few cases is no new attempt.
ATTEMPT_STARTS = f"""
    with
    baselines as (
        select golden_set_id, min(case when arm_index = 0 then arm end) as baseline from plan.golden_set_arms
        group by golden_set_id having count(*) > 1
    ),
    newest as (
        select golden_set_id, max(ts_us) as newest_us, min(case when arm_index = 0 then variant_digest end) as standing
        from fct_trials group by all
    ),
    logged as (
        select
            own.golden_set_id, case_id, case_digest, ts_us, own.attempts_from_us,
            concat_ws('/', arm, variant_digest, code_digest) as tried, arm is distinct from baseline as is_candidate,
            max(case when own.golden_set_id = designs.golden_set_id and arm = baseline and variant_digest != standing
                then ts_us end) over (partition by own.golden_set_id) as replaced_us,
            min(case when own.golden_set_id = designs.golden_set_id and arm = baseline and variant_digest = standing
                then ts_us end) over (partition by own.golden_set_id) as standing_us
        from {LOGGED}
        join plan.golden_sets as own on own.golden_set_id = designs.golden_set_id or own.cases_file = designs.cases_file
        join newest on own.golden_set_id = newest.golden_set_id
        left join baselines on designs.golden_set_id = baselines.golden_set_id
        left join (select golden_set_id, baseline as own_baseline from baselines) as own_baselines
            on own.golden_set_id = own_baselines.golden_set_id
        where problem is null and ts_us between coalesce(own.from_us, 0) and newest_us
            and baseline is not distinct from own_baseline
            and coalesce(status, '') not in ('shed', 'expired')
    ),
    tried as (
        select golden_set_id, case_id, case_digest, tried, min(ts_us) as first_us from logged
        where is_candidate and ts_us >= attempts_from_us and (replaced_us is null or ts_us >= standing_us)
        group by all
    ),
    numbered as (
        select *, row_number() over (partition by golden_set_id, case_id order by first_us, tried, case_digest) as place
        from tried
    )
    select golden_set_id, 'version' as counted_by, min(first_us) as first_us from tried group by golden_set_id, tried
    union all
    select golden_set_id, 'case', first_us from (
        select *, max(cases) over (partition by golden_set_id) as most_cases
        from (
            select golden_set_id, place, min(first_us) as first_us, count(*) as cases from numbered group by all
        ) as tries
    ) as compared
    where 2 * cases > most_cases"""

# While live turns are logged too, a call without an owner may as well be theirs.
UNOWNED_IN_TRIALS = f"""
    with periods as (
        select golden_set_id, min(ts_us) as from_us, max(ts_us + coalesce(1e3 * latency_ms, 0)) + 60e6 as until_us
        from fct_trials group by all
    )
    select golden_set_id, {UNOWNED_SUMS}
    from (
        select * from periods anti join stg_exposures on ts_us between from_us - 3600e6 and until_us
    ) as quiet
    join base_unowned_calls on ts_us between from_us and until_us
    group by all"""


def _boundary_ranges(sql: Terms) -> str:
    argument = sql.either("calls.arguments[position]", "try_element_at(calls.arguments, position)")
    return f"""
        select golden_set_id, name, min(value) as lowest, max(value) as highest from (
            select golden_set_id, name,
                case name
                    when 'steps' then tool_calls
                    when 'model_calls' then model_calls
                    when 'tokens' then input_tokens + output_tokens
                    when 'latency_ms' then latency_ms
                    when 'input_length' then length(input)
                    when 'output_length' then length(output)
                end as value
            from fct_trial_results join plan.boundaries using (golden_set_id)
            union all
            select golden_set_id, name, {argument}
            from stg_tool_calls as calls join fct_trials using (invocation_key)
            join plan.boundaries as boundaries using (golden_set_id) where {sql.lower("calls.tool")} = boundaries.tool
        ) as measured
        where value is not null group by all"""


def questions(sql: Terms) -> dict[str, str]:
    return {
        "attempt_starts": ATTEMPT_STARTS,
        "boundary_ranges": _boundary_ranges(sql),
        "case_fields": CASE_FIELDS,
        "contract_counts": CONTRACT_COUNTS,
        "future_counts": FUTURE_COUNTS,
        "grader_pairs": GRADER_PAIRS,
        "grader_sums": GRADER_SUMS,
        "priced_models": PRICED_MODELS,
        "step_counts": STEP_COUNTS,
        "tool_statuses": TOOL_STATUSES,
        "trial_counts": TRIAL_COUNTS,
        "trial_paths": PATHS,
        "trial_traces": TRACES,
        "writes": WRITES,
        "unowned_in_trials": UNOWNED_IN_TRIALS,
    }
