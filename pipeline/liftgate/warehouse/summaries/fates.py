"""The rows of each test's period, counted by what became of them."""

from liftgate.design import statuses
from liftgate.sql import literal
from liftgate.warehouse.measured_rows import SCOPE_SCORES
from liftgate.warehouse.staleness import CALLS
from liftgate.warehouse.summaries.days import StaleDays

OUTSIDE = "case when slots.is_excluded then 'excluded' else 'not_in_test' end"
WITH_ARM = "left join (select scope_id, unit_key, arm from fct_enrolments) as units using (scope_id, unit_key)"


def _slots(stale: StaleDays) -> str:
    is_stale = stale.includes_filed("scope_id", "filed_day")
    return f"(select * from plan.row_slots where row_day >= 0 and {is_stale}) as slots"


def turn_counts(stale: StaleDays) -> str:
    """Count the scope's own turns, with their copies and their latencies."""
    return f"""
        select
            scope_id, day, row_day, arm, case when is_repeat then 'repeat' else placement end as fate,
            count(*) as row_count, min(ts_us) as first_us,
            sum(copies - 1)::bigint as repeats, min(case when copies > 1 then ts_us end) as first_repeat_us,
            count(latency_us) as answered_turns, count(case when has_reply then latency_us end) as replied_turns,
            count(case when is_cut_short then 1 end) as cut_short_turns, min(latency_us) as fastest_us
        from fct_turns {WITH_ARM}
        where {stale.includes("scope_id", "day")}
        group by all"""


def crossover_counts(stale: StaleDays) -> str:
    """Count the units by the day on which they were first served another arm than their own."""
    return f"""
        with crossed as (
            select scope_id, unit_key, arm, min(exposures.day) as day
            from fct_named_exposures as exposures join fct_enrolments using (scope_id, unit_key)
            where {stale.includes("scope_id", "exposures.day")} and served_arm != arm
                and is_in_population and not lacks_unit
            group by all
        )
        select crossed.scope_id, crossed.day, count(*) as users
        from crossed anti join (select * from fct_named_exposures where {stale.precedes("scope_id", "day")}) as earlier
            on crossed.scope_id = earlier.scope_id and crossed.unit_key = earlier.unit_key and arm != served_arm
        group by all"""


def filed_slots(stale: StaleDays) -> str:
    """Return a query for the first and the last slot that `fate_counts` reads."""
    return f"select coalesce(min(slot), 0), coalesce(max(slot), 0) from {_slots(stale)}"


def fate_counts(stale: StaleDays, first_slot: int, last_slot: int) -> str:
    """Count every row that is filed by its own time: calls, outcomes, and the turns of other tests."""
    is_stale = f"fate is not null and row_day >= 0 and {stale.includes_filed('scope_id', 'filed_day')}"
    outcomes = f"""
        select
            scope_id, filed_day, row_day, look_day, 'outcomes' as log, arm, fate,
            case when day is not null then event end as event,
            min(ts_us) as first_us, null::bigint as first_joined_us, count(*) as row_count
        from fct_outcomes where {is_stale} group by all"""
    # The engines cannot tell from the days that most calls need not be read.
    is_stale += f" and slot between {first_slot} and {last_slot}"
    return " union all ".join([outcomes, _other_turns(stale), *(_calls(log, stale, is_stale) for log in CALLS)])


def _calls(log: str, stale: StaleDays, is_stale: str) -> str:
    """A call's fate is settled on the day after its own, so a turn that is logged later than that is not seen."""
    return f"""
        select
            scope_id, filed_day, row_day, look_day, '{log}', arm, fate, null, min(ts_us),
            min(case when copy = 'kept' and is_in_window and ts_us < closes_us then greatest(ts_us, turn_us) end),
            count(*)
        from fct_{log} {WITH_ARM}
        where {is_stale} and turn_day <= filed_day
        group by all
        union all
        select
            slots.scope_id, filed_day, row_day, look_day, '{log}', null,
            case
                when copy != 'kept' then copy
                when unowned_key is not null and not slots.is_excluded then 'unknown_turn'
                else {OUTSIDE}
            end,
            null, min(ts_us), null, count(*)
        from base_{log} as calls join {_slots(stale)} using (slot)
        anti join (select * from fct_turns where not is_repeat and {stale.any_day("scope_id")}) as turns
            on slots.scope_id = turns.scope_id and calls.invocation_key = turns.turn_key
            and turns.row_day <= slots.filed_day
        left join (
            select distinct invocation_key as unowned_key, slot as unowned_slot from base_unowned_calls
        ) as unowned on calls.invocation_key = unowned_key and calls.slot = unowned_slot
        where copy != 'replaced'
        group by all"""


def _other_turns(stale: StaleDays) -> str:
    return f"""
        select
            scope_id, filed_day, row_day, look_day, 'exposures', null,
            case when is_repeat then 'repeat' else fate end, null,
            min(ts_us), null, sum(case when is_repeat then copies - 1 else 1 end)::bigint
        from (
            select
                slots.scope_id, filed_day, row_day, look_day, {OUTSIDE} as fate,
                others.experiment, others.user_key, others.session_key, others.turn_key,
                min(others.ts_us) as ts_us, count(*) as copies
            from stg_exposures as others join {_slots(stale)} using (slot)
            anti join fct_later_turns as later
                on slots.scope_id = later.scope_id and others.user_key = later.user_key
                and others.session_key = later.logged_key and others.turn_key = later.turn_key
                and others.ts_us = later.ts_us
            anti join base_assignments as assigned
                on slots.logged_as = assigned.experiment and others.user_key = assigned.user_key
                and not slots.is_excluded
                and others.ts_us >= assigned.from_us and others.ts_us < assigned.until_us
            where others.is_delivered and (slots.is_excluded or others.experiment is distinct from slots.logged_as)
            group by all
        ) as turns
        cross join (values (false), (true)) as kinds (is_repeat)
        where copies > 1 or not is_repeat
        group by all"""


def score_counts() -> str:
    """A score is dated by its turn. One of no turn in the test has only its own time."""
    return f"""
        with
        copies as (
            select
                scope_id, is_of_rubric, invocation_key, slot, ts_us, row_number() over newest_first = 1 as is_newest,
                ts_us = first_value(ts_us) over newest_first and score != first_value(score) over newest_first
                    as is_tied
            from ({SCOPE_SCORES} and scopes.role = 'test') as scores
            window newest_first as (
                partition by scope_id, is_of_rubric, invocation_key, grader, label_for, score_id
                order by score is null, ts_us desc, score
            )
        ),
        turns as (
            select scope_id, turn_key as invocation_key, day, is_counted, arm from fct_turns {WITH_ARM}
            where is_in_window and turn_key in (select invocation_key from copies)
            qualify row_number() over (partition by scope_id, turn_key order by ts_us, arm) = 1
        ),
        placed as (
            select
                scope_id, coalesce(turns.day, slots.row_day) as row_day, arm, copies.ts_us,
                case
                    when not is_of_rubric and turns.day is not null then 'excluded'
                    when is_tied then 'conflicting_copy'
                    when not is_newest then 'repeat'
                    when is_counted then 'counted'
                    when not is_counted then 'excluded'
                    else 'not_in_test'
                end as fate
            from copies left join turns using (scope_id, invocation_key)
            left join plan.row_slots as slots using (scope_id, slot)
        )
        select scope_id, row_day, arm, fate, min(ts_us) as first_us, count(*) as row_count
        from placed where row_day >= 0 group by all"""


def unread_counts() -> str:
    """Count the rows that cannot be read, or that a log's `where` leaves out. What is left of their ids tells whose."""
    ids = {
        "exposures": "user_key, nullif(session_key, 0) as logged_key, null as turn_key, null as event",
        "outcomes": "user_key, nullif(session_key, 0), null, event",
        **dict.fromkeys(CALLS, "null, null, invocation_key, null"),
    }
    unusable = (
        f"select '{log}' as log, file_id, slot, problem, {known}, 1 as row_count "
        f"from raw.{log} where problem != 'excluded'"
        for log, known in ids.items()
    )
    owners = (
        f"""{name} as (
            select scope_id, {key}, min(user_key) as user_key from {facts} semi join unread using ({key})
            group by all having count(distinct user_key) = 1
        )"""
        for name, facts, key in [
            ("session_owners", "fct_sessions", "logged_key"),
            ("turn_owners", "(select * from fct_turns where is_in_window) as turns", "turn_key"),
        ]
    )
    return f"""
        with
        unread as (
            {" union all ".join(unusable)}
            union all
            select log, file_id, slot, problem, null, null, null, null, row_count from raw.file_slots
            where problem = 'excluded' or (problem is not null and log = 'scores')
        ),
        -- A row without a usable time takes the first time in its file.
        timed as (
            select unread.*, coalesce(slot, first_slot) as known_slot
            from unread
            join (select file_id, min(slot) as first_slot from raw.file_slots group by all) as files using (file_id)
        ),
        dated as (
            select scope_id, row_day, timed.* from timed join plan.row_slots as slots on known_slot = slots.slot
            where role = 'test' and row_day >= 0
            union all
            select scope_id, 0, timed.* from timed cross join plan.scopes where known_slot is null and role = 'test'
        ),
        {", ".join(owners)},
        owned as (
            select dated.*, coalesce(dated.user_key, session_owners.user_key, turn_owners.user_key) as owner_key
            from dated
            left join session_owners
                on dated.scope_id = session_owners.scope_id and dated.logged_key = session_owners.logged_key
            left join turn_owners on dated.scope_id = turn_owners.scope_id and dated.turn_key = turn_owners.turn_key
        ),
        arms as (
            select scope_id, user_key, min(day) as day, min(arm) as arm from fct_sessions
            where user_key in (select owner_key from owned) group by all
        )
        select
            owned.scope_id, row_day, log, problem, arm, event,
            count(distinct owner_key) as users, sum(row_count)::bigint as row_count
        from owned left join arms
            on owned.scope_id = arms.scope_id and owner_key = arms.user_key and row_day >= arms.day
        group by all"""


def log_volumes(first_slot: int) -> str:
    """Count each log's rows by slot. Repeats count once, and trials' calls must not hide a gap in production's."""
    calls = (
        f"select '{log}', slot from base_{log} anti join trial_keys using (invocation_key) where copy = 'kept'"
        for log in CALLS
    )
    return f"""
        with
        trial_keys as (select invocation_key from raw.trials anti join stg_exposures using (invocation_key)),
        logged as (
            select 'exposures' as log, slot from (select distinct slot, user_key, turn_key from stg_exposures) as turns
            union all select 'outcomes', slot from base_outcomes where copy = 'kept'
            union all {" union all ".join(calls)}
        )
        select log, slot, count(*) as row_count from logged where slot >= {first_slot} group by all"""


UNOWNED_SUMS = """
    log, tool, count(*) as calls, count_if(not is_ok)::bigint as errors,
    sum(input_tokens)::double as input_tokens, sum(output_tokens)::double as output_tokens,
    coalesce(sum(cost_usd), 0)::double as cost_usd, count(*) - count(cost_usd) as calls_without_cost"""


def unowned_counts(first_slot: int) -> str:
    """Count the calls that join no turn, and the outcomes of a user and a session that no turn has had."""
    return f"""
        select slot, {UNOWNED_SUMS} from base_unowned_calls where slot >= {first_slot} group by all
        union all
        select slot, 'outcomes', event, count(*), 0, 0, 0, 0, 0
        from (select * from base_outcomes where copy = 'kept' and slot >= {first_slot}) as outcomes
        anti join raw.exposures as users on outcomes.user_key = users.user_key and users.slot <= outcomes.slot + 48
        anti join raw.exposures as sessions
            on nullif(outcomes.session_key, 0) = sessions.session_key and sessions.slot <= outcomes.slot + 48
        group by slot, event"""


def status_class(column: str) -> str:
    """Return SQL for a call's class in design/statuses.py."""
    return f"""
        case
            when {column} is null then '{statuses.NO_STATUS}'
            when is_ok then '{statuses.OK}'
            when {column} in ({", ".join(map(literal, statuses.SUCCESS_WORDS))}) then {column}
            else '{statuses.FAILED}'
        end"""


def logged_names(first_slot: int) -> str:
    """List the events, the tools and the statuses that the logs have had, in any test or in none."""
    names = (
        f"select '{key}' as log, {name} as name, min(slot) as slot from raw.{log} "
        f"where problem is null and {condition} and slot >= {first_slot} group by {name}, floor(slot / 96)"
        for key, log, name, condition in (
            ("outcomes", "outcomes", "event", "true"),
            ("tool_calls", "tool_calls", "tool", "true"),
            (statuses.names_of("tool_calls"), "tool_calls", status_class("status"), "status is not null"),
            (statuses.names_of("model_calls"), "model_calls", status_class("logged_status"), "not is_ok"),
        )
    )
    return " union all ".join(names)
