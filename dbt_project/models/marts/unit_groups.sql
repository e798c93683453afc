{% set enough_units = 20000 %}

with
daily as (
    select counts.analysis_id, analyses.scope_id, counts.day, sum(counts.users) as units
    from {{ ref('enrolment_counts') }} as counts
    inner join {{ source('plan', 'analyses') }} as analyses on counts.analysis_id = analyses.analysis_id
    where analyses.is_main and {{ is_stale('counts.analysis_id') }}
    group by all
),

first_days as (
    select * from daily
    qualify sum(units) over (partition by analysis_id order by day) - units < {{ enough_units }}
),

members as (
    select * from ({{ stale_members() }}) as stale
    semi join first_days using (analysis_id, day)
    qualify row_number() over (partition by analysis_id order by ts_us, user_id) <= {{ enough_units }}
),

first_exposures as (
    select
        members.analysis_id,
        members.unit_key,
        members.arm_index,
        concat_ws(';', min(exposures.traits), 'user_id=' || md5(min(members.user_key)::string)) as traits
    from members
    inner join {{ ref('stg_exposures') }} as exposures
        on members.user_key = exposures.user_key and members.ts_us = exposures.ts_us
    group by members.analysis_id, members.unit_key, members.arm_index
),

unit_traits as (
    select analysis_id, arm_index, {{ each_match('traits', "'[^;]+'") }} as trait from first_exposures
),

cells as (
    select analysis_id, trait, arm_index, count(*) as units from unit_traits
    group by all
),

-- A value that only one unit has says nothing.
shared as (
    select
        *,
        split_part(trait, '=', 1) as column_name,
        sum(units) over (partition by analysis_id, trait) as group_units,
        count(*) over (partition by analysis_id, trait) as group_arms
    from cells
    qualify group_units > 1
)

select
    analysis_id,
    column_name,
    arm_index,
    sum(units)::bigint as users,
    count(*) as groups,
    sum(1e0 / group_arms) as group_shares,
    sum(1e0 * units * units / group_units) as concentration
from shared
group by all
