{#
  dbt's own materializations stage, inspect, swap and rename each relation, which takes longer than most models' SQL.
  DuckDB changes a table within a transaction, and Liftgate builds everything again when a model changes.
#}

{% materialization incremental, adapter='duckdb' %}
    {{ run_hooks(pre_hooks) }}
    {% if is_incremental() %}
        {% do _build('insert into ' ~ this ~ ' by name (' ~ compiled_code ~ '\n)') %}
        {{ return({'relations': [this.incorporate(type='table')]}) }}
    {% endif %}
    {{ return(_replace('table', create_table_as(false, this, compiled_code))) }}
{% endmaterialization %}

{% materialization table, adapter='duckdb' %}
    {{ return(_replace('table', create_table_as(false, this, compiled_code))) }}
{% endmaterialization %}

{% materialization view, adapter='duckdb' %}
    {{ return(_replace('view', create_view_as(this, compiled_code))) }}
{% endmaterialization %}

{% macro _replace(type, create) %}
    {% set existing = load_cached_relation(this) %}
    {% do _build(('drop ' ~ existing.type ~ ' ' ~ this ~ ';' if existing else '') ~ create) %}
    {{ return({'relations': [this.incorporate(type=type)]}) }}
{% endmacro %}

{% macro _build(sql) %}
    {% call statement('main') %}{{ sql }}{% endcall %}
    {% do adapter.commit() %}
{% endmacro %}
