with

calls as (
    select invocation_key, 'tool' as kind, tool as name, is_ok from {{ ref('stg_tool_calls') }}
    union all
    select invocation_key, 'model' as kind, model_version as name, true as is_ok from {{ ref('stg_model_calls') }}
    where model_version is not null
)

select
    trials.golden_set_id,
    calls.kind,
    calls.name,
    calls.is_ok,
    count(*) as calls
from calls
inner join {{ ref('fct_trials') }} as trials on calls.invocation_key = trials.invocation_key
group by all
union all
select
    null as golden_set_id,
    calls.kind,
    calls.name,
    calls.is_ok,
    count(*) as calls
from calls
where
    calls.invocation_key in (
        select exposures.invocation_key from {{ ref('stg_exposures') }} as exposures
        where exposures.slot >= (
            select max(newest.slot) - 28 * 96 from {{ ref('stg_exposures') }} as newest
            where newest.ts_us < (select min(designs.future_us) from {{ source('plan', 'golden_sets') }} as designs)
        )
    )
group by all
