with
other_tests as (
    select
        analyses.analysis_id,
        tests.*
    from {{ ref('fct_assignments') }} as tests
    inner join {{ source('plan', 'analyses') }} as analyses
        on
            tests.experiment != analyses.logged_as
            and tests.slot between analyses.recent_slot and analyses.horizon_slot - 1
    where analyses.is_main and {{ is_stale('analyses.analysis_id') }}
),

shared as (
    select
        members.analysis_id,
        members.arm_index,
        members.day,
        other_tests.experiment,
        other_tests.arm,
        other_tests.slot,
        count(*) as users
    from ({{ stale_members() }}) as members
    inner join other_tests on members.analysis_id = other_tests.analysis_id and members.user_key = other_tests.user_key
    group by all
)

select
    shared.analysis_id,
    shared.arm_index,
    shared.experiment as other_experiment,
    shared.arm as other_arm,
    greatest(shared.day, coalesce(days.day, 0)) as day,
    sum(shared.users)::bigint as users
from shared
left join {{ source('plan', 'volume_days') }} as days
    on shared.analysis_id = days.analysis_id and shared.slot between days.first_slot and days.last_slot
group by all
