{# warehouse/measures.py compiles the designs' measures. Each has a column of its own name. #}

{% macro measure_names() %}
    {{ return(var('sum_queries') | map(attribute='columns') | sum(start=[]) | unique | list) }}
{% endmacro %}

{# dbt must learn what the compiled queries read when it parses, before it knows the designs. #}
{% macro read_by_measures() %}
    {% for name in ['fct_sessions', 'fct_turns', 'fct_model_calls', 'fct_tool_calls', 'fct_outcomes', 'fct_turn_checks'] %}
        {% do ref(name) %}
    {% endfor %}
    {% do ref('stg_scores') %}
{% endmacro %}

{# A pre-hook, so that a design with a new measure leaves the other designs' rows as they are. #}
{% macro add_measure_columns(with_past=false) %}
    {% if is_incremental() %}
        {% set existing = adapter.get_columns_in_relation(this) | map(attribute='name') | list %}
        {% set names = measure_names() %}
        {% for name in var('past_measures') if with_past %}{% do names.append('past_' ~ name) %}{% endfor %}
        {% for name in names if name not in existing %}
            {% do run_query('alter table ' ~ this ~ ' add column ' ~ name ~ ' double') %}
        {% endfor %}
    {% endif %}
{% endmacro %}
