{# Per-user sums. A design's event sums fill the numbered columns event_0, event_1 and so on. #}

{% macro session_sums() %}
    {{ return([
        'turns', 'answered_turns', 'model_calls', 'tool_calls', 'tool_errors',
        'input_tokens', 'output_tokens', 'cost_usd', 'unpriced_calls',
    ]) }}
{% endmacro %}

{% macro event_columns() %}
    {% set names = [] %}
    {% for slot in range(var('event_slots')) %}{% do names.append('event_' ~ slot) %}{% endfor %}
    {{ return(names) }}
{% endmacro %}

{% macro sum_type(name) -%}
    {{ 'double' if name == 'cost_usd' or name in event_columns() else 'bigint' }}
{%- endmacro %}

{# A model's rows in one of each analysis's scopes: all of them for a new analysis, and else those of stale users. #}
{% macro of_stale_users(model, scope) -%}
    {% for is_new in [true, false] %}
    select analyses.analysis_id, counted.*
    from {{ ref(model) }} as counted
    inner join {{ source('plan', 'analyses') }} as analyses
        on counted.scope_id = analyses.{{ scope }} and analyses.is_new = {{ is_new }}
    {% if not is_new %}
    semi join {{ ref('int_stale_users') }} as stale
        on analyses.{{ scope }} = stale.scope_id and counted.user_key = stale.user_key
    {% endif %}
    where counted.day is not null
    {{ 'union all' if not loop.last }}
    {% endfor %}
{%- endmacro %}

{# A model's rows in one of each analysis's scopes, on the days of its stale cutoffs. #}
{% macro of_stale_days(model, scope) -%}
    select analyses.analysis_id, counted.*
    from {{ ref(model) }} as counted
    inner join {{ ref('int_stale_analyses') }} as analyses
        on counted.scope_id = analyses.{{ scope }} and counted.day between analyses.first_cutoff and analyses.last_cutoff
{%- endmacro %}

{# What each user added on each day, or on all together, in the sessions that one of the two macros above selects. #}
{% macro daily_sums(selected, scope, by_day=true) -%}
    with

    event_totals as (
        select
            events.analysis_id,
            events.user_key,
            {{ 'events.day' if by_day else 0 }} as day,
            sums.event_index,
            case
                when sums.kind = 'count' then sum(events.occurrences)
                when sums.kind = 'sum' then sum(events.value)
                else count(distinct events.session_key)
            end as total
        from ({{ selected('int_session_events', scope) }}) as events
        inner join {{ source('plan', 'event_sums') }} as sums
            on events.analysis_id = sums.analysis_id and events.event = sums.event
        group by 1, 2, 3, 4, sums.kind
    ),

    parts as (
        select
            analysis_id,
            user_key,
            {{ 'day' if by_day else 0 }} as day,
            1 as sessions,
            {% for name in session_sums() %}{{ name }}, {% endfor %}
            null as event_index,
            null as total
        from ({{ selected('int_sessions', scope) }}) as sessions
        union all
        select analysis_id, user_key, day, 0, {% for name in session_sums() %}0, {% endfor %} event_index, total
        from event_totals
    )

    select
        analysis_id,
        user_key,
        day,
        {% for name in ['sessions'] + session_sums() -%}
            sum({{ name }})::{{ sum_type(name) }} as {{ name }},
        {% endfor -%}
        {% for name in event_columns() -%}
            sum(case when event_index = {{ loop.index0 }} then total else 0 end) as {{ name }}{{ ',' if not loop.last }}
        {% endfor %}
    from parts
    group by all
{%- endmacro %}

{# A user's finished sums. Two kinds of event sum cannot be added up over days, and are derived here. #}
{% macro finished_sums(sums, analyses) -%}
    {% for name in ['sessions'] + session_sums() %}{{ sums }}.{{ name }}, {% endfor %}
    {% for name in event_columns() -%}
        case {{ analyses }}.{{ name }}_kind
            when 'sessions_without' then {{ sums }}.sessions - {{ sums }}.{{ name }}
            when 'users_with' then least({{ sums }}.{{ name }}, 1)
            else {{ sums }}.{{ name }}
        end as {{ name }}{{ ',' if not loop.last }}
    {% endfor %}
{%- endmacro %}

{# A kept table holds the event sums as an array, because their number changes with the designs. #}
{% macro packed_sums() -%}
    {% for name in ['sessions'] + session_sums() %}{{ name }}, {% endfor %}{{ array_of(event_columns()) }} as event_sums
{%- endmacro %}

{% macro unpacked_sums(sums) -%}
    {% for name in ['sessions'] + session_sums() %}{{ sums }}.{{ name }}, {% endfor %}
    {% for name in event_columns() -%}
        {{ item_at(sums ~ '.event_sums', loop.index) }} as {{ name }}{{ ',' if not loop.last }}
    {% endfor %}
{%- endmacro %}

{# The sum that `choice` names, or 0 for a user who has no row in `sums`. #}
{% macro pick_sum(sums, choice) -%}
    coalesce(case {{ choice }}
        {% for name in ['sessions'] + event_columns() + session_sums() -%}
            when '{{ name }}' then {{ sums }}.{{ name }}
        {% endfor -%}
        when 'unanswered_turns' then {{ sums }}.turns - {{ sums }}.answered_turns
        when 'users' then sign({{ sums }}.sessions)
    end, 0)
{%- endmacro %}

{# A column of the first exposure as a number: true is 1, false is 0, and other text is null. #}
{% macro attribute_number(attributes, position) -%}
    {% set text = item_at(attributes, position) -%}
    {% set number = text_as_number(text) -%}
    case
        when abs({{ number }}) < 1e50 then {{ number }}
        when lower({{ text }}) = 'true' then 1
        when lower({{ text }}) = 'false' then 0
    end
{%- endmacro %}

{#
  The numerator and the denominator that `ratios` names. A user beyond either cap has both scaled down alike, which
  keeps their own ratio, but stays one user.
#}
{% macro ratio_sums(sums, prefix='') -%}
    {% set weight -%}
        least(
            1,
            caps.numerator_cap / nullif(abs({{ pick_sum(sums, 'ratios.numerator') }}), 0),
            caps.denominator_cap / nullif(abs({{ pick_sum(sums, 'ratios.denominator') }}), 0)
        )
    {%- endset %}
    {% for part in ['numerator', 'denominator'] -%}
        {{ pick_sum(sums, 'ratios.' ~ part) }}
        {%- if var('capped_metrics') %} * case when ratios.{{ part }} = 'users' then 1 else {{ weight }} end{% endif %}
        as {{ prefix ~ part }}{{ ',' if not loop.last }}
    {% endfor %}
{%- endmacro %}
