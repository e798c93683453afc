{{ config(pre_hook="delete from {{ this }} where slot >= {{ var('changed_from_slot') }}") }}

with

turns as (
    select distinct
        slot,
        user_key,
        turn_key
    from {{ ref('stg_exposures') }}
),

logged as (
    select 'exposures' as log, slot from turns
    {% for log in ['model_calls', 'tool_calls', 'outcomes'] %}
    union all
    select '{{ log }}' as log, slot from {{ ref('stg_' ~ log) }}
    {% endfor %}
)

select
    log,
    slot,
    count(*) as row_count
from logged
where slot >= {{ var('changed_from_slot') }}
group by all
