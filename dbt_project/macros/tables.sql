{# How each engine writes a table, and deletes from one. #}

{% macro replace_table(relation, query) %}
    {{ return(adapter.dispatch('replace_table', 'liftgate')(relation, query)) }}
{% endmacro %}

{% macro duckdb__replace_table(relation, query) %}
    {% call statement('main') %} create or replace table {{ relation }} as {{ query }} {% endcall %}
{% endmacro %}

{% macro spark__replace_table(relation, query) %}
    {% do run_query('drop table if exists ' ~ relation) %}
    {% call statement('main') %}
        create table {{ relation }} using parquet
        {% if partitions() %} partitioned by ({{ partitions() | join(', ') }}) {% endif %}
        as {{ by_partition(query) }}
    {% endcall %}
{% endmacro %}

{% macro partitions() %}
    {{ return(config.meta_get('partitions', [])) }}
{% endmacro %}

{# The query's rows, so spread that each partition gets few files. #}
{% macro by_partition(query) -%}
    {{ return(adapter.dispatch('by_partition', 'liftgate')(query)) }}
{%- endmacro %}

{% macro duckdb__by_partition(query) -%}
    {{ query }}
{%- endmacro %}

{% macro spark__by_partition(query) -%}
    select {% if partitions() %} /*+ rebalance({{ partitions() | join(', ') }}) */ {% endif %} * from ({{ query }})
{%- endmacro %}

{# A pre-hook that deletes the model's rows which meet any of the conditions. These call the row `kept`. #}
{% macro delete_where() -%}
    {{ return(adapter.dispatch('delete_where', 'liftgate')(varargs)) }}
{%- endmacro %}

{% macro duckdb__delete_where(conditions) -%}
    {% for condition in conditions %}delete from {{ this }} as kept where {{ condition }};{% endfor %}
{%- endmacro %}

{# Parquet cannot be deleted from, so each partition with such a row is written again without it. #}
{% macro spark__delete_where(conditions) -%}
    {% if execute %}
        {% set is_stale = 'coalesce((' ~ conditions | join(') or (') ~ '), false)' %}
        {% set columns = partitions() or ['true'] %}
        {% set touched = run_query(
            'select distinct ' ~ columns | join(', ') ~ ' from ' ~ this ~ ' as kept where ' ~ is_stale
        ).rows %}
        {% if touched %}
            {% do rewrite_partitions(columns, touched, is_stale) %}
        {% endif %}
    {% endif %}
{%- endmacro %}

{% macro rewrite_partitions(columns, touched, is_stale) %}
    {% set rest = this ~ '_rest' %}
    {% set specs, keys = [], [] %}
    {% for row in touched if partitions() %}
        {% set values, pairs = [], [] %}
        {% for column in columns %}
            {% do values.append('null' if row[loop.index0] is none else row[loop.index0] | int) %}
            {% do pairs.append(column ~ ' = ' ~ values[-1]) %}
        {% endfor %}
        {% do specs.append('partition (' ~ pairs | join(', ') ~ ')') %}
        {% do keys.append('array(' ~ values | join(', ') ~ ')') %}
    {% endfor %}
    {% call statement() %}
        create table {{ rest }} using parquet as select * from {{ this }} as kept
        where not {{ is_stale }}
        {% if keys %} and array({{ columns | join(', ') }}) in ({{ keys | join(', ') }}) {% endif %}
    {% endcall %}
    {% do run_query('alter table ' ~ this ~ ' drop ' ~ specs | join(', ') if specs else 'truncate table ' ~ this) %}
    {% do run_query('insert into ' ~ this ~ ' by name ' ~ by_partition('select * from ' ~ rest)) %}
    {% do run_query('drop table ' ~ rest) %}
{% endmacro %}
