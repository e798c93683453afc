{#
  The working database is private and can always be rebuilt, so these skip the backup copies and
  temporary tables of dbt's own materializations, which would write every row twice.
#}

{# A table that is kept. Its pre-hook deletes the stale rows, and its query selects their replacements. #}
{% materialization refreshed, adapter='duckdb' %}
    {% if load_cached_relation(this) is none %}
        {% call statement('main') %} create table {{ this }} as {{ sql }} {% endcall %}
    {% else %}
        {{ run_hooks(pre_hooks) }}
        {% call statement('main') %} insert into {{ this }} {{ sql }} {% endcall %}
    {% endif %}
    {% do adapter.commit() %}
    {{ return({'relations': [this.incorporate(type='table')]}) }}
{% endmaterialization %}

{# A table that each run replaces. #}
{% materialization table, adapter='duckdb' %}
    {{ return(replace_relation_as('table')) }}
{% endmaterialization %}

{% materialization view, adapter='duckdb' %}
    {{ return(replace_relation_as('view')) }}
{% endmaterialization %}

{% macro replace_relation_as(type) %}
    {% call statement('main') %} create or replace {{ type }} {{ this }} as {{ sql }} {% endcall %}
    {% do adapter.commit() %}
    {{ return({'relations': [this.incorporate(type=type)]}) }}
{% endmacro %}
