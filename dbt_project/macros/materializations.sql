{#
  What the models build is private and can always be rebuilt, so these skip the backup copies and
  temporary tables of dbt's own materializations, which would write every row twice.
#}

{# A table that is kept. Its pre-hook deletes the stale rows, and its query selects their replacements. #}
{% materialization refreshed, default %}
    {% set is_kept = load_cached_relation(this) is not none %}
    {% if is_kept %} {{ run_hooks(pre_hooks) }} {% endif %}
    {% for query in batches(sql) %}
        {% if is_kept or not loop.first %}
            {% call statement('main') %} insert into {{ this }} by name {{ by_partition(query) }} {% endcall %}
        {% else %}
            {% do replace_table(this, query) %}
        {% endif %}
    {% endfor %}
    {{ return(committed('table')) }}
{% endmaterialization %}

{# Grouping the users of many analyses at once spills to disk, so a `batched` model takes a few at a time. #}
{% macro batches(query) %}
    {% set queries = [] %}
    {% for first, last in var('analysis_batches') if config.meta_get('batched', false) %}
        {% do queries.append('select * from (' ~ query ~ ') where analysis_id between ' ~ first ~ ' and ' ~ last) %}
    {% endfor %}
    {{ return(queries if queries | length > 1 else [query]) }}
{% endmacro %}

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
