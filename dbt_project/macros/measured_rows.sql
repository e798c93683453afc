{#
  The rows that measures read, of the sessions that count on `days`, which is like plan.analysis_days.
  Each row has its session's keys and times, its own `ts_us` and `attributes`, and the columns in design/row_columns.py.
#}
{% macro measured_rows(source, days) -%}
    {{ with_selections(unselected_rows(source, days)) }}
{%- endmacro %}

{# The sources that the terms in this variable read. #}
{% macro sources_of(terms) %}
    {# dbt must learn of these when it parses, before it knows the designs. #}
    {% for name in ['fct_sessions', 'fct_turns', 'fct_outcomes', 'stg_model_calls', 'stg_tool_calls', 'stg_scores'] %}
        {% do ref(name) %}
    {% endfor %}
    {% do ref('fct_turn_checks') %}
    {% do source('plan', 'scopes') %}
    {{ return(var(terms) | map(attribute='source') | unique | sort) }}
{% endmacro %}

{# Adds `selections`, which has a bit for each `among` that the row's session meets. #}
{% macro with_selections(rows) -%}
    {% set selected = ref('fct_selections') %}
    {% if var('selection_terms') %}
    select unselected.*, coalesce(selected.selections, 0) as selections
    from ({{ rows }}) as unselected
    left join {{ selected }} as selected
        on
            unselected.analysis_id = selected.analysis_id and unselected.scope_id = selected.scope_id
            and unselected.user_key = selected.user_key and unselected.session_key = selected.session_key
    {% else %}
    {{ rows }}
    {% endif %}
{%- endmacro %}

{% macro unselected_rows(source, days) -%}
    {% set keys = [
        'analysis_id', 'analysis_day', 'scope_id', 'day', 'unit_key', 'user_key', 'session_key', 'started_us', 'closes_us'
    ] %}
    {% if source == 'sessions' %}
    select *, started_us as ts_us from ({{ _on_days(ref('fct_sessions'), days) }}) as sessions
    {% elif source == 'outcomes' %}
    {{ _on_days('(' ~ events() ~ ')', days) }}
    {% elif source == 'turns' %}
    {{ _on_days(ref('fct_turns'), days) }}
    {% elif source == 'session_sums' %}
    select
        {{ keys | join(', ') }},
        started_us as ts_us,
        {{ least_array('case when turns.ts_us = started_us then attributes end') }} as attributes,
        count(*) as turns,
        {% for name in ['model_calls', 'tool_calls', 'tool_errors', 'input_tokens', 'output_tokens', 'cost_usd', 'unpriced_calls'] %}
        sum({{ name }}) as {{ name }},
        {% endfor %}
        count(*) - count(latency_us) as unanswered_turns
    from ({{ unselected_rows('turns', days) }}) as turns
    group by {{ keys | join(', ') }}
    {% elif source == 'turn_checks' %}
    select
        turns.{{ keys | join(', turns.') }},
        turns.ts_us,
        case when bool_and(checks.is_sampled and not checks.lacks_calls) then max(checks.is_broken::int) end
            as soft_violation
    from ({{ unselected_rows('turns', days) }}) as turns
    inner join {{ ref('fct_turn_checks') }} as checks
        on {{ same_keys(['scope_id', 'user_key', 'turn_key'], 'turns', 'checks') }} and not checks.is_hard
    group by turns.{{ keys | join(', turns.') }}, turns.ts_us, turns.turn_key
    {% elif source == 'scores' %}
    select turns.{{ keys | join(', turns.') }}, turns.ts_us, scores.invocation_key, scores.grader, scores.label_for,
        scores.score, scores.attributes, coalesce(own_label.score, any_label.score) as trusted_score
    from ({{ unselected_rows('turns', days) }}) as turns
    inner join ({{ newest_scores() }}) as scores
        on turns.scope_id = scores.scope_id and turns.turn_key = scores.invocation_key
    {#- A label that names no judge is one for every judge. #}
    {% for name, condition in [('own_label', '= scores.grader'), ('any_label', 'is null')] %}
    left join ({{ newest_scores() }}) as {{ name }}
        on
            turns.scope_id = {{ name }}.scope_id and turns.turn_key = {{ name }}.invocation_key
            and turns.trusted_grader = {{ name }}.grader and {{ name }}.label_for {{ condition }}
    {% endfor %}
    {% else %}
    select turns.{{ keys | join(', turns.') }}, calls.*
    from ({{ unselected_rows('turns', days) }}) as turns
    inner join {{ ref('stg_' ~ source) }} as calls on turns.turn_key = calls.invocation_key and turns.closes_us > calls.ts_us
    {% endif %}
{%- endmacro %}

{% macro _on_days(facts, days) -%}
    select days.analysis_id, days.day as analysis_day, days.trusted_grader, facts.*
    from {{ facts }} as facts
    inner join {{ days }} as days on facts.scope_id = days.scope_id and facts.day = days.scope_day
    where facts.is_counted
{%- endmacro %}

{# Each grader's newest score of each turn. Scores of one time are averaged, so that no choice is made among them. #}
{% macro newest_scores() -%}
    select
        scope_id, invocation_key, grader, label_for, avg(distinct score) as score,
        {{ least_array('attributes') }} as attributes
    from (
        select * from ({{ scope_scores() }}) as scores
        where score is not null and is_of_rubric
        qualify ts_us = max(ts_us) over (partition by scope_id, invocation_key, grader, label_for)
    ) as newest
    group by all
{%- endmacro %}

{# Every score, for each scope that reads scores. One that was given under another rubric or model does not count. #}
{% macro scope_scores() -%}
    select
        scopes.scope_id,
        scores.*,
        coalesce(contains(scopes.rubric_digests, scores.rubric_digest), true) as is_of_rubric
    from {{ ref('stg_scores') }} as scores
    cross join {{ source('plan', 'scopes') }} as scopes
    where scopes.reads_scores
{%- endmacro %}
