{# SQL that engines spell differently, or that silently means something else in one of them. #}

{% macro array_of(items) -%}
    {{ return(adapter.dispatch('array_of', 'liftgate')(items)) }}
{%- endmacro %}

{% macro duckdb__array_of(items) -%}
    [{{ items | join(', ') }}]
{%- endmacro %}

{# Counts from 1, and is null past the end. #}
{% macro item_at(items, position) -%}
    {{ return(adapter.dispatch('item_at', 'liftgate')(items, position)) }}
{%- endmacro %}

{% macro duckdb__item_at(items, position) -%}
    {{ items }}[{{ position }}]
{%- endmacro %}

{# The same bucket as liftgate.assign. Null without a salt. #}
{% macro hash_bucket(salt, user_id) -%}
    {{ return(adapter.dispatch('hash_bucket', 'liftgate')(salt, user_id)) }}
{%- endmacro %}

{% macro duckdb__hash_bucket(salt, user_id) -%}
    (('0x' || left(sha256({{ salt }} || ':' || {{ user_id }}), 16))::ubigint % 10000)::int
{%- endmacro %}

{# An aggregate: the values as an array, in this order. #}
{% macro ordered_array(value, order) -%}
    {{ return(adapter.dispatch('ordered_array', 'liftgate')(value, order)) }}
{%- endmacro %}

{% macro duckdb__ordered_array(value, order) -%}
    list({{ value }} order by {{ order | join(', ') }})
{%- endmacro %}

{# Of whole numbers that are not negative. #}
{% macro whole_division(number, divisor) -%}
    {{ return(adapter.dispatch('whole_division', 'liftgate')(number, divisor)) }}
{%- endmacro %}

{% macro duckdb__whole_division(number, divisor) -%}
    ({{ number }} // {{ divisor }})
{%- endmacro %}
