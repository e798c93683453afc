{{ config(pre_hook="{{ drop_changed('exposures', ['user_key']) }}") }}

with

arms as (
    select
        exposures.experiment,
        exposures.user_key,
        exposures.arm,
        min(exposures.slot) as slot
    from {{ ref('stg_exposures') }} as exposures
    where exposures.experiment is not null and ({{ has_changed('exposures', 'exposures', ['user_key']) }})
    group by all
)

select * from arms
qualify row_number() over (partition by experiment, user_key order by slot, arm) = 1
