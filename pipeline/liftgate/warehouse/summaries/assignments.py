"""How the users of the assignments log line up with the users who have turns."""

from liftgate.ingest.typed_rows import SLOT_US
from liftgate.warehouse.staleness import DAY_US

ASSIGNMENT_COUNTS = f"""
    with
    assigned as (
        select scope_id, user_key, min(from_us) as from_us
        from base_assignments join plan.scopes on experiment = logged_as
        where role = 'test' and from_us < ends_us
        group by all
    ),
    slots as (select * from plan.slots where enrols and scope_id in (select scope_id from assigned)),
    turns as (
        select scope_id, user_key, day, ts_us, coalesce(experiment = logged_as, false) as names_test
        from raw.exposures join slots using (slot) where problem is null
    ),
    users as (
        select
            scope_id, user_key, min(from_us) as from_us, min(day) as turn_day, bool_or(names_test) as names_test,
            bool_or(ts_us < from_us and ts_us >= from_us - {DAY_US}) and not bool_or(ts_us = from_us) as is_late
        from turns full join assigned using (scope_id, user_key)
        group by all
    )
    select
        users.scope_id, turn_day,
        case when from_us is not null then coalesce(slots.day, -1) end as assigned_day,
        count(*) as users, count(case when is_late then 1 end) as late_users
    from users left join slots on users.scope_id = slots.scope_id and floor(from_us / {SLOT_US}) = slots.slot
    where not coalesce(names_test, false)
    group by all"""
"""A user is late if their first assignment came in the day after a turn, and during none."""
