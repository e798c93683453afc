{#
  What the models build is private and can always be rebuilt, so these skip the backup copies and
  temporary tables of dbt's own materializations, which would write every row twice.
#}

{# A table that is kept. Its pre-hook deletes the stale rows, and its query selects their replacements. #}
{% materialization refreshed, default %}
    {% if load_cached_relation(this) is none %}
        {% do replace_table(this, sql) %}
    {% else %}
        {{ run_hooks(pre_hooks) }}
        {% call statement('main') %} insert into {{ this }} by name {{ by_partition(sql) }} {% endcall %}
    {% endif %}
    {{ return(committed('table')) }}
{% endmaterialization %}

{# A table that each run replaces. An adapter's own `table` and `view` would win over a default one. #}
{% materialization table, adapter='duckdb' %}
    {% do replace_table(this, sql) %}
    {{ return(committed('table')) }}
{% endmaterialization %}

{% materialization table, adapter='spark' %}
    {% do replace_table(this, sql) %}
    {{ return(committed('table')) }}
{% endmaterialization %}

{% materialization view, adapter='duckdb' %}
    {% call statement('main') %} create or replace view {{ this }} as {{ sql }} {% endcall %}
    {{ return(committed('view')) }}
{% endmaterialization %}

{% macro committed(type) %}
    {% do adapter.commit() %}
    {{ return({'relations': [this.incorporate(type=type)]}) }}
{% endmacro %}
