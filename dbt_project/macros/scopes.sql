{#
  The exposures of each scope, in the slots that pass `condition`. Those on excluded days belong to none.
  `logged_key` stands for the session id. `session_key` does too, unless a pause has started a new session under it.
#}
{% macro scope_exposures(condition) -%}
    {% if var('has_session_gaps') %}
    select {{ exposure_columns('exposures.session_key') }}
    from ({{ _split_at_pauses() }}) as exposures
    inner join {{ source('plan', 'slots') }} as slots on exposures.slot = slots.slot and exposures.scope_id = slots.scope_id
    where {{ condition }}
    union all
    {% endif %}
    {{ _logged_exposures('slots.gap_us is null and ' ~ condition) }}
{%- endmacro %}

{% macro exposure_columns(session_key, logged_key='exposures.logged_key') -%}
    slots.scope_id,
    slots.day,
    slots.gap_us,
    {% for name in ['user_key', 'user_spelling', 'turn_key', 'slot', 'ts_us', 'experiment', 'arm', 'served_arm', 'attributes'] -%}
    exposures.{{ name }},
    {% endfor %}
    {{ logged_key }} as logged_key,
    {{ session_key }} as session_key,
    case when slots.role = 'backtest' then '' else exposures.arm end as own_arm
{%- endmacro %}

{% macro _logged_exposures(condition) -%}
    {% for rule in ['exposures.experiment = slots.logged_as', 'slots.logged_as is null'] %}
    select {{ exposure_columns('exposures.session_key', 'exposures.session_key') }}
    from {{ ref('stg_exposures') }} as exposures
    inner join {{ source('plan', 'slots') }} as slots on exposures.slot = slots.slot and {{ rule }}
    where not slots.is_excluded and {{ condition }}
    {{ 'union all' if not loop.last }}
    {% endfor %}
{%- endmacro %}

{# The time of the pause's end makes the new session's key. #}
{% macro _split_at_pauses() -%}
    {% set in_order = '(partition by scope_id, user_key, logged_key order by ts_us)' %}
    select
        scope_id, user_key, user_spelling, turn_key, slot, ts_us, experiment, arm, served_arm, attributes, logged_key,
        logged_key - max(case when follows_pause then ts_us else 0 end) over {{ in_order }} as session_key
    from (
        select *, ts_us - lag(ts_us) over {{ in_order }} >= gap_us as follows_pause
        from ({{ _logged_exposures('slots.gap_us is not null and ' ~ is_stale('slots.scope_id')) }}) as logged
    ) as marked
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
