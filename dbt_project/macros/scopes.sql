{#
  The exposures of each scope, in the slots that pass `condition`: those that name its experiment, and their sessions'
  later turns. Those on excluded days belong to none.
  `logged_key` stands for the session id. `session_key` does too, unless a pause or another unit has started a new
  session under it. `unit_key` is the user's key, unless the design names another unit and the exposure has one.
  In each later phase of a ramp it is a new key. `cluster_key` stays the same through the phases.
#}
{% macro scope_exposures(condition) -%}
    {% if var('has_session_gaps') %}
    select slots.scope_id, slots.day, slots.first_open_day, slots.gap_us, {{ _carried('exposures.') }}, exposures.session_key
    from ({{ _split_at_pauses() }}) as exposures
    inner join {{ source('plan', 'slots') }} as slots on exposures.slot = slots.slot and exposures.scope_id = slots.scope_id
    where {{ condition }}
    union all
    {% endif %}
    {{ _logged_exposures('slots.gap_us is null and ' ~ condition) }}
{%- endmacro %}

{% macro _carried(prefix='') -%}
    {% for name in [
        'user_key', 'user_spelling', 'turn_key', 'slot', 'ts_us', 'replied_us', 'experiment', 'served_arm', 'attributes',
        'own_arm', 'logged_key', 'unit_id', 'unit_key'
    ] %}{{ prefix ~ name }}{{ ', ' if not loop.last }}{% endfor %}
{%- endmacro %}

{% macro _logged_exposures(condition) -%}
    {{ named_exposures(condition) }}
    union all
    select slots.scope_id, slots.day, slots.first_open_day, slots.gap_us, {{ _carried('later.') }}, later.session_key
    from {{ ref('fct_later_turns') }} as later
    inner join {{ source('plan', 'slots') }} as slots on later.scope_id = slots.scope_id and later.slot = slots.slot
    where {{ condition }}
{%- endmacro %}

{# Only those that name the scope's experiment themselves. Pauses do not split their sessions. #}
{% macro named_exposures(condition, with_phases=false) -%}
    {% set own_key = unit_key(item_at('exposures.unit_ids', 'slots.unit_position')) if var('has_units') else 'null' %}
    {% set cluster_key = 'coalesce(' ~ own_key ~ ', exposures.user_key)' %}
    {% if var('has_phases') %}
        {% set in_phase = unit_key("'phase ' || slots.phase || ' of ' || " ~ cluster_key) %}
        {% set own_key = '(case when slots.phase > 0 then ' ~ in_phase ~ ' else ' ~ own_key ~ ' end)' %}
    {% endif %}
    {% for rule in ['exposures.experiment = slots.logged_as', 'slots.logged_as is null'] %}
    select
        slots.scope_id,
        slots.day,
        slots.first_open_day,
        slots.gap_us,
        {% if with_phases %}slots.phase, {{ cluster_key }} as cluster_key,{% endif %}
        {% for name in [
            'user_key', 'user_spelling', 'turn_key', 'slot', 'ts_us', 'replied_us', 'experiment', 'served_arm', 'attributes'
        ] -%}
        exposures.{{ name }},
        {% endfor %}
        case when slots.role = 'backtest' then '' else exposures.arm end as own_arm,
        exposures.session_key as logged_key,
        {% if var('has_units') %}
        {{ item_at('exposures.unit_ids', 'slots.unit_position + 1') }} as unit_id,
        coalesce({{ own_key }}, exposures.user_key) as unit_key,
        case
            when {{ own_key }} is null then exposures.session_key
            else {{ session_key_of('exposures.session_key', own_key) }}
        end as session_key
        {% else %}
        null::string as unit_id,
        exposures.user_key as unit_key,
        exposures.session_key
        {% endif %}
    from {{ ref('stg_exposures') }} as exposures
    inner join {{ source('plan', 'slots') }} as slots on exposures.slot = slots.slot and {{ rule }}
    where not slots.is_excluded and {{ condition }}
    {{ 'union all' if not loop.last }}
    {% endfor %}
{%- endmacro %}

{# The time of the pause's end makes the new session's key. #}
{% macro _split_at_pauses() -%}
    {% set in_order = '(partition by scope_id, user_key, marked.session_key order by ts_us)' %}
    select
        scope_id,
        {{ _carried() }},
        marked.session_key - max(case when follows_pause then ts_us else 0 end) over {{ in_order }} as session_key
    from (
        select *, ts_us - lag(ts_us) over {{ in_order }} >= gap_us as follows_pause
        from ({{ _logged_exposures('slots.gap_us is not null and ' ~ is_stale('slots.scope_id')) }}) as marked
    ) as marked
{%- endmacro %}

{# A row's own scope's SQL from this variable. A condition that is null is not met. #}
{% macro by_scope(conditions, otherwise, if_null='false') -%}
    {%- if var(conditions) -%}
    case scope_id
        {% for id, condition in var(conditions) %}when {{ id }} then coalesce({{ condition }}, {{ if_null }}) {% endfor %}
        else {{ otherwise }}
    end
    {%- else -%}
    {{ otherwise }}
    {%- endif -%}
{%- endmacro %}

{# An exposure's attributes, with a fact from the attributes log wherever it has none of its own. #}
{% macro with_facts(attributes, facts) %}
    {% set items = [] %}
    {% for position in range(1, var('fact_count') + 1) %}
        {% do items.append('coalesce(' ~ item_at(attributes, position) ~ ', ' ~ facts ~ '.fact_' ~ position ~ ')') %}
    {% endfor %}
    {{ return(array_of(items) if items else attributes) }}
{% endmacro %}

{# The days to build of each analysis, and the day of a scope that each is made from. All of history is day -1. #}
{% macro stale_analysis_days() -%}
    select * from {{ source('plan', 'analysis_days') }}
    where {{ is_stale('analysis_id', 'day') }}
{%- endmacro %}

{# The users who are in one of the design's arms. #}
{% macro stale_members() -%}
    select * from {{ ref('dim_members') }}
    where arm_index is not null and {{ is_stale('analysis_id') }}
{%- endmacro %}

{# Whether a row of `assignments`, which is base_assignments, holds at the time of a turn. #}
{% macro is_assigned(turns) -%}
    {{ turns }}.user_key = assignments.user_key
    and {{ turns }}.ts_us >= assignments.from_us and {{ turns }}.ts_us < assignments.until_us
{%- endmacro %}
