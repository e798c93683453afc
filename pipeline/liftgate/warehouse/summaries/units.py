"""The counts of an analysis's units that health checks read."""

from liftgate.warehouse.summaries.days import StaleDays

ENOUGH_UNITS = 20_000


def _members(stale: StaleDays) -> str:
    return f"(select * from dim_members where arm_index is not null and {stale.any_day('analysis_id')}) as members"


def enrolment_counts(stale: StaleDays) -> str:
    """An unplanned arm is not a key, or a column of ids that was taken for the arm would give a row a user."""
    return f"""
        select
            analysis_id, day, arm_index, defies_salt,
            min(case when arm_index is null then arm end) as unplanned_arm,
            max(case when arm_index is null then arm end) as last_unplanned_arm,
            null::string as left_out_by, bit_or(readable_columns) as readable_columns, count(*) as users,
            count_if(has_returned)::bigint as returned_users
        from dim_members where {stale.includes("analysis_id", "day")}
        group by all
        union all
        select
            analysis_id, day, null, false, null, null, case when is_in_population then 'unit' else 'population' end,
            bit_or(readable_columns), count(*), 0
        from fct_enrolments join plan.analyses using (scope_id)
        where (lacks_unit or not is_in_population) and {stale.includes("analysis_id", "day")}
        group by analysis_id, day, is_in_population"""


def segment_counts(stale: StaleDays) -> str:
    return f"""
        select analysis_id, segment_id, dimension_index, label, day, arm_index, count(*) as users
        from dim_segments where segment_id > 0 and {stale.any_day("analysis_id")} group by all"""


def model_days(stale: StaleDays) -> str:
    sums = ("calls", "calls_without_input", "calls_without_output", "calls_without_cost")
    return f"""
        select
            analysis_id, models.day, arm_index, model_version,
            {", ".join(f"sum({name})::bigint as {name}" for name in sums)}, count(*) as sessions,
            min(missing_price) as missing_price,
            bool_or(has_default_price) as has_default_price, max(most_priced_input_tokens) as most_priced_input_tokens
        from fct_session_models as models
        join plan.analyses using (scope_id)
        join {_members(stale)} using (analysis_id, unit_key)
        where {stale.includes("analysis_id", "models.day")}
        group by all"""


def model_shares(stale: StaleDays, looks: str) -> str:
    """Each unit's parts add up to 1, so that `users` adds up over the versions to the arm's units."""
    return f"""
        with {looks},
        by_unit as (
            select analysis_id, looks.day, unit_key, arm_index, model_version, sum(1e0 * weight * calls) as own_calls
            from fct_session_models as models join looks using (scope_id)
            join {_members(stale)} using (analysis_id, unit_key)
            where models.day <= looks.day and model_version is not null group by all
        ),
        shares as (select *, sum(own_calls) over (partition by analysis_id, day, unit_key) as all_calls from by_unit)
        select
            analysis_id, shares.day, arm_index, model_version, sum(own_calls) as calls,
            sum(own_calls / all_calls) as users,
            sum(own_calls * own_calls) as calls_squared, sum(own_calls * all_calls) as calls_by_all
        from shares group by all"""


def arm_overlaps(stale: StaleDays) -> str:
    """Count the units of each arm who were also in an arm of another recent test."""
    return f"""
        with shared as (
            select
                analysis_id, arm_index, members.day, phase, tests.experiment, tests.arm, tests.slot, count(*) as users
            from {_members(stale)}
            join plan.analyses as analyses using (analysis_id)
            join fct_assignments as tests using (user_key)
            where tests.experiment != analyses.logged_as and tests.slot between recent_slot and horizon_slot - 1
            group by all
        )
        select
            shared.analysis_id, arm_index, phase, experiment as other_experiment, arm as other_arm,
            greatest(shared.day, coalesce(days.day, 0)) as day, sum(users)::bigint as users
        from shared left join plan.volume_days as days
            on shared.analysis_id = days.analysis_id and shared.slot between days.first_slot and days.last_slot
        group by all"""


def history_arms(stale: StaleDays) -> str:
    """Count the units of each arm by the arms that they were served in the days that CUPED reads."""
    return f"""
        with
        histories as (
            select distinct analysis_id, scope_id from plan.analysis_days
            where day < 0 and {stale.any_day("analysis_id")}
        ),
        served as (
            select distinct
                analysis_id, unit_key as cluster_key, experiment as earlier_experiment, served_arm as earlier_arm
            from fct_named_exposures join histories using (scope_id) where served_arm is not null and day < 0
        )
        select analysis_id, day, arm_index, earlier_experiment, earlier_arm, count(*) as users
        from {_members(stale)} join served using (analysis_id, cluster_key) group by all"""


def unit_groups(stale: StaleDays, each_trait: str) -> str:
    """Tell how the first units that share a value of a further column are spread over the arms."""
    return f"""
        with
        daily as (select analysis_id, day, count(*) as units from {_members(stale)} group by all),
        first_days as (
            select * from daily qualify sum(units) over (partition by analysis_id order by day) - units < {ENOUGH_UNITS}
        ),
        first_units as (
            select * from {_members(stale)} semi join first_days using (analysis_id, day) where phase = 0
            qualify row_number() over (partition by analysis_id order by ts_us, user_id) <= {ENOUGH_UNITS}
        ),
        described as (
            select
                analysis_id, unit_key, arm_index,
                concat_ws(';', min(exposures.traits), 'user_id=' || md5(min(user_key)::string)) as traits
            from first_units join stg_exposures as exposures using (user_key, ts_us)
            group by analysis_id, unit_key, arm_index
        ),
        cells as (
            select analysis_id, trait, arm_index, count(*) as units
            from (select analysis_id, arm_index, {each_trait} as trait from described) as traits
            where trait != '' group by all
        ),
        shared as (
            select
                *, split_part(trait, '=', 1) as column_name,
                sum(units) over (partition by analysis_id, trait) as group_units,
                count(*) over (partition by analysis_id, trait) as group_arms
            from cells
            -- A value that only one unit has says nothing.
            qualify group_units > 1
        )
        select
            analysis_id, column_name, arm_index, sum(units)::bigint as users, count(*) as groups,
            sum(1e0 / group_arms) as group_shares, sum(1e0 * units * units / group_units) as concentration
        from shared group by all"""
