{# What became of a row, as docs/checks.md defines it. #}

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

{# A call shares its turn's fate, unless it came after the window had closed. #}
{% macro call_counts(turns, calls) -%}
    {{ calls }}.ts_us < case when {{ turns }}.is_counted then {{ turns }}.closes_us else 0 end
{%- endmacro %}

{# Every copy of each call of a scope's turns, with its fate. One from outside the scope's days has no `row_day`. #}
{% macro calls_in_turns(log) -%}
    with
    placed as (
        select
            calls.*,
            turns.scope_id,
            turns.day,
            turns.row_day as turn_day,
            turns.unit_key,
            turns.user_key,
            turns.session_key,
            turns.started_us,
            turns.closes_us,
            turns.ts_us as turn_us,
            turns.is_in_window,
            {{ call_counts('turns', 'calls') }} and calls.doubt is null as is_in_time,
            case when turns.is_counted then coalesce(calls.doubt, 'after_window') else turns.placement end as otherwise
        from {{ ref('fct_turns') }} as turns
        inner join {{ ref('base_' ~ log) }} as calls on turns.turn_key = calls.invocation_key
        where not turns.is_repeat
    ),

    dated as (
        select
            placed.*,
            slots.row_day,
            slots.filed_day,
            slots.look_day as logged_by,
            case when is_in_time then 'counted' when slots.is_excluded then 'excluded' else otherwise end as placement
        from placed
        left join {{ source('plan', 'row_slots') }} as slots using (scope_id, slot)
    )

    select
        *,
        {{ fate('copy', 'placement') }} as fate,
        copy = 'kept' and is_in_time as is_counted,
        case when row_day >= 0 then {{ doubt_weight('copy', 'placement') }} else 0 end as doubt_weight,
        {{ first_look('copy', 'placement', 'day', 'logged_by') }} as look_day
    from dated
{%- endmacro %}

{# Whether a row of `sessions` is the one that stands at an outcome's time. #}
{% macro spans(sessions, outcomes) -%}
    {{ sessions }}.started_us < {{ outcomes }}.known_us
    and {{ outcomes }}.allowed_us >= coalesce({{ sessions }}.from_us, 0)
    and {{ outcomes }}.allowed_us < coalesce({{ sessions }}.until_us, {{ outcomes }}.allowed_us + 1)
{%- endmacro %}
