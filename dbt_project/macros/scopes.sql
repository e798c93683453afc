{# The exposures of each scope, in the slots that pass `condition`. Those on excluded days belong to none. #}
{% macro scope_exposures(condition) -%}
    {% for rule in ['exposures.experiment = slots.logged_as', 'slots.logged_as is null'] %}
    select
        exposures.*,
        slots.scope_id,
        slots.day,
        case when slots.role = 'backtest' then '' else exposures.arm end as own_arm
    from {{ ref('stg_exposures') }} as exposures
    inner join {{ source('plan', 'slots') }} as slots on exposures.slot = slots.slot and {{ rule }}
    where not slots.is_excluded and {{ condition }}
    {{ 'union all' if not loop.last }}
    {% endfor %}
{%- endmacro %}

{# The days to build of each analysis, and the day of a scope that each is made from. All of history is day -1. #}
{% macro stale_analysis_days() -%}
    select * from {{ source('plan', 'analysis_days') }}
    where {{ is_stale('analysis_id', 'day') }}
{%- endmacro %}

{# A look counts the sessions that started up to its `day`, which is the cutoff. #}
{% macro stale_looks() -%}
    select * from {{ source('plan', 'looks') }}
    where {{ is_stale('analysis_id', 'day') }}
{%- endmacro %}

{# The users who are in one of the design's arms. #}
{% macro stale_members() -%}
    select * from {{ ref('dim_members') }}
    where arm_index is not null and {{ is_stale('analysis_id') }}
{%- endmacro %}
