{# What became of a row, as docs/rows.md defines it. #}

{% macro is_doubtful(fate) -%}
    {{ fate }} in ('conflicting_copy', 'before_exposure', 'after_window', 'other_user', 'unknown_session')
{%- endmacro %}

{# A row's `placement` is the fate that it would have as the only copy. #}
{% macro fate(copy, placement) -%}
    case {{ copy }} when 'kept' then {{ placement }} when 'replaced' then null else {{ copy }} end
{%- endmacro %}

{# What a row would add if the doubtful rows were counted: 1, or -1 for one that a conflicting copy replaces. #}
{% macro doubt_weight(copy, placement) -%}
    case
        when {{ copy }} = 'kept' then ({{ is_doubtful(placement) }})::int
        when {{ copy }} = 'repeat' or {{ placement }} != 'counted' then 0
        when {{ copy }} = 'replaced' then -1
        else 1
    end
{%- endmacro %}

{# The first look that sees a row. One that is not counted must also have been logged by then. #}
{% macro first_look(copy, placement, session_day, logged_by) -%}
    case
        when {{ placement }} = 'counted' and {{ copy }} = 'kept' then {{ session_day }}
        else greatest({{ session_day }}, {{ logged_by }})
    end
{%- endmacro %}

{# A row is filed under the day after its own, when every session that it may name has started. #}
{% macro stale_row_slots() -%}
    select * from {{ source('plan', 'row_slots') }}
    where {{ is_stale_filed('scope_id', 'filed_day') }}
{%- endmacro %}

{# The outcomes, and each turn without an answer as the event `unanswered_turn`. #}
{% macro events() -%}
    select
        scope_id, session_day as day, look_day, unit_key, user_key, session_key, started_us, closes_us, ts_us, event,
        value, attributes, true as is_logged, is_counted, doubt_weight
    from {{ ref('fct_outcomes') }}
    union all
    select
        scope_id, day, day as look_day, unit_key, user_key, session_key, started_us, closes_us, ts_us,
        'unanswered_turn' as event, null as value, null as attributes, false as is_logged, is_counted, 0 as doubt_weight
    from {{ ref('fct_turns') }}
    where latency_us is null
{%- endmacro %}

{# Whether a row of `sessions` is the one that stands at an outcome's time. #}
{% macro spans(sessions, outcomes) -%}
    {{ sessions }}.started_us < {{ outcomes }}.known_us
    and {{ outcomes }}.allowed_us >= coalesce({{ sessions }}.from_us, 0)
    and {{ outcomes }}.allowed_us < coalesce({{ sessions }}.until_us, {{ outcomes }}.allowed_us + 1)
{%- endmacro %}
