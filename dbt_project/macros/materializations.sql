{#
  dbt's own materializations stage, inspect, swap and rename each relation, which takes longer than most models' SQL.
  Liftgate repeats a build that was cut short, and builds everything again when a model changes.
#}

{% materialization incremental, adapter='duckdb' %}
    {{ return(_append()) }}
{% endmaterialization %}

{% materialization incremental, adapter='spark' %}
    {% set built = _append() %}
    {% do run_hooks(post_hooks) %}
    {{ return(built) }}
{% endmaterialization %}

{% materialization table, adapter='duckdb' %}
    {{ return(_replace('table', create_table_as(false, this, compiled_code))) }}
{% endmaterialization %}

{% materialization view, adapter='duckdb' %}
    {{ return(_replace('view', create_view_as(this, compiled_code))) }}
{% endmaterialization %}

{% macro _append() %}
    {% do run_hooks(pre_hooks) %}
    {% if not is_incremental() %}
        {{ return(_replace('table', create_table_as(false, this, compiled_code))) }}
    {% endif %}
    {% do _build('insert into ' ~ this ~ ' by name ' ~ compiled_code) %}
    {{ return({'relations': [this.incorporate(type='table')]}) }}
{% endmacro %}

{% macro _replace(type, create) %}
    {% set existing = load_cached_relation(this) %}
    {% if existing %}{% do run_query('drop ' ~ existing.type ~ ' ' ~ this) %}{% endif %}
    {% do _build(create) %}
    {{ return({'relations': [this.incorporate(type=type)]}) }}
{% endmacro %}

{% macro _build(sql) %}
    {% call statement('main') %}{{ sql }}{% endcall %}
    {% do adapter.commit() %}
{% endmacro %}
