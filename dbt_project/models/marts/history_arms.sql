with
histories as (
    select distinct analysis_id, scope_id from {{ source('plan', 'analysis_days') }}
    where day < 0 and {{ is_stale('analysis_id') }}
),

exposures as (
    {{ named_exposures('exposures.served_arm is not null and slots.scope_id in (select scope_id from histories)') }}
),

served as (
    select distinct histories.analysis_id, exposures.unit_key, exposures.experiment, exposures.served_arm
    from exposures
    inner join histories on exposures.scope_id = histories.scope_id
)

select
    members.analysis_id,
    members.day,
    members.arm_index,
    served.experiment as earlier_experiment,
    served.served_arm as earlier_arm,
    count(*) as users
from ({{ stale_members() }}) as members
inner join served on members.analysis_id = served.analysis_id and members.unit_key = served.unit_key
group by all
