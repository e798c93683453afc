{# SQL that engines spell differently, or that silently means something else in one of them. #}

{% macro array_of(items) -%}
    {{ return(adapter.dispatch('array_of', 'liftgate')(items)) }}
{%- endmacro %}

{% macro duckdb__array_of(items) -%}
    [{{ items | join(', ') }}]
{%- endmacro %}

{% macro spark__array_of(items) -%}
    array({{ items | join(', ') }})
{%- endmacro %}

{# Counts from 1, and is null past the end. #}
{% macro item_at(items, position) -%}
    {{ return(adapter.dispatch('item_at', 'liftgate')(items, position)) }}
{%- endmacro %}

{% macro duckdb__item_at(items, position) -%}
    {{ items }}[{{ position }}]
{%- endmacro %}

{% macro spark__item_at(items, position) -%}
    try_element_at({{ items }}, {{ position }})
{%- endmacro %}

{# The same bucket as liftgate.assign. Null without a salt. #}
{% macro hash_bucket(salt, user_id) -%}
    {{ return(adapter.dispatch('hash_bucket', 'liftgate')(salt, user_id)) }}
{%- endmacro %}

{% macro duckdb__hash_bucket(salt, user_id) -%}
    (('0x' || left(sha256({{ salt }} || ':' || {{ user_id }}), 16))::ubigint % 10000)::int
{%- endmacro %}

{% macro spark__hash_bucket(salt, user_id) -%}
    (conv(left(sha2({{ salt }} || ':' || {{ user_id }}, 256), 16), 16, 10)::decimal(20, 0) % 10000)::int
{%- endmacro %}

{# An aggregate: the values as an array, in the order of these columns, which hold no null. #}
{% macro ordered_array(value, order) -%}
    {{ return(adapter.dispatch('ordered_array', 'liftgate')(value, order)) }}
{%- endmacro %}

{% macro duckdb__ordered_array(value, order) -%}
    list({{ value }} order by {{ order | join(', ') }})
{%- endmacro %}

{% macro spark__ordered_array(value, order) -%}
    transform(array_sort(collect_list(struct({{ order | join(', ') }}, {{ value }} as item))), one -> one.item)
{%- endmacro %}

{# What to order an array by, so that a null item sorts last. #}
{% macro sortable_array(items) -%}
    {{ return(adapter.dispatch('sortable_array', 'liftgate')(items)) }}
{%- endmacro %}

{% macro duckdb__sortable_array(items) -%}
    {{ items }}
{%- endmacro %}

{% macro spark__sortable_array(items) -%}
    transform({{ items }}, item -> struct(item is null as is_null, item))
{%- endmacro %}

{# An aggregate: the first of the arrays, where a null item sorts last. #}
{% macro least_array(items) -%}
    {{ return(adapter.dispatch('least_array', 'liftgate')(items)) }}
{%- endmacro %}

{% macro duckdb__least_array(items) -%}
    min({{ items }})
{%- endmacro %}

{% macro spark__least_array(items) -%}
    min_by({{ items }}, {{ sortable_array(items) }})
{%- endmacro %}

{# Of whole numbers that are not negative. #}
{% macro whole_division(number, divisor) -%}
    {{ return(adapter.dispatch('whole_division', 'liftgate')(number, divisor)) }}
{%- endmacro %}

{% macro duckdb__whole_division(number, divisor) -%}
    ({{ number }} // {{ divisor }})
{%- endmacro %}

{% macro spark__whole_division(number, divisor) -%}
    ({{ number }} div {{ divisor }})
{%- endmacro %}

{# In lower case, letter by letter, as names in designs are folded. #}
{% macro folded(name) -%}
    {{ return(adapter.dispatch('folded', 'liftgate')(name)) }}
{%- endmacro %}

{% macro duckdb__folded(name) -%}
    lower({{ name }})
{%- endmacro %}

{% macro spark__folded(name) -%}
    lower(translate({{ name }}, '\u03a3\u0130', '\u03c3i'))
{%- endmacro %}

{# A row for each match. The pattern is SQL, and has no backslash, which Spark would read as an escape. #}
{% macro each_match(text, pattern) -%}
    {{ return(adapter.dispatch('each_match', 'liftgate')(text, pattern)) }}
{%- endmacro %}

{% macro duckdb__each_match(text, pattern) -%}
    unnest(regexp_extract_all({{ text }}, {{ pattern }}, 0))
{%- endmacro %}

{% macro spark__each_match(text, pattern) -%}
    explode(regexp_extract_all({{ text }}, {{ pattern }}, 0))
{%- endmacro %}

{% macro match_count(text, pattern) -%}
    {{ return(adapter.dispatch('match_count', 'liftgate')(text, pattern)) }}
{%- endmacro %}

{% macro duckdb__match_count(text, pattern) -%}
    len(regexp_extract_all({{ text }}, {{ pattern }}, 0))
{%- endmacro %}

{% macro spark__match_count(text, pattern) -%}
    regexp_count({{ text }}, {{ pattern }})
{%- endmacro %}

{# Microseconds since 1970 as a time in UTC. #}
{% macro as_timestamp(instant_us) -%}
    {{ return(adapter.dispatch('as_timestamp', 'liftgate')(instant_us)) }}
{%- endmacro %}

{% macro duckdb__as_timestamp(instant_us) -%}
    make_timestamp({{ instant_us }})
{%- endmacro %}

{% macro spark__as_timestamp(instant_us) -%}
    timestamp_micros({{ instant_us }})
{%- endmacro %}

{# For a step that is read twice, and is cheaper to compute again than to hold in memory. #}
{% macro not_materialized() -%}
    {{ return(adapter.dispatch('not_materialized', 'liftgate')()) }}
{%- endmacro %}

{% macro duckdb__not_materialized() -%}
    not materialized
{%- endmacro %}

{% macro spark__not_materialized() -%}
{%- endmacro %}

{#
  Hooks for a model whose steps are each read several times. Spark copies a step wherever it is read, and to prune
  partitions it would copy one side of every join again, which gives a plan with thousands of scans.
#}
{% macro stop_pruning_by_joins() -%}
    {{ 'set spark.sql.optimizer.dynamicPartitionPruning.enabled = false' if target.type == 'spark' }}
{%- endmacro %}

{% macro resume_pruning_by_joins() -%}
    {{ 'reset spark.sql.optimizer.dynamicPartitionPruning.enabled' if target.type == 'spark' }}
{%- endmacro %}

{% macro no_attributes() -%}
    {{ return(adapter.dispatch('no_attributes', 'liftgate')()) }}
{%- endmacro %}

{% macro duckdb__no_attributes() -%}
    null::varchar[]
{%- endmacro %}

{% macro spark__no_attributes() -%}
    cast(null as array<string>)
{%- endmacro %}

{# Of the same type as a user's key, and never equal to one. #}
{% macro unit_key(unit_id) -%}
    {{ return(adapter.dispatch('unit_key', 'liftgate')(unit_id)) }}
{%- endmacro %}

{% macro duckdb__unit_key(unit_id) -%}
    (-1 - abs((md5_number('unit:' || {{ unit_id }}) >> 66)::bigint))
{%- endmacro %}

{% macro spark__unit_key(unit_id) -%}
    (char(31) || {{ unit_id }})
{%- endmacro %}

{# Another session key for each unit that shares a logged session. #}
{% macro session_key_of(logged_key, unit_key) -%}
    {{ return(adapter.dispatch('session_key_of', 'liftgate')(logged_key, unit_key)) }}
{%- endmacro %}

{% macro duckdb__session_key_of(logged_key, unit_key) -%}
    xor({{ logged_key }} >> 1, abs({{ unit_key }}))
{%- endmacro %}

{% macro spark__session_key_of(logged_key, unit_key) -%}
    shiftright(xxhash64({{ logged_key }}, {{ unit_key }}), 1)
{%- endmacro %}

{# The text of a further column of a row, whose name is in lower case or starts with a capital. #}
{% macro further_text(further, name) -%}
    coalesce({{ json_text(further, name) }}, {{ json_text(further, name | capitalize) }})
{%- endmacro %}

{% macro json_text(json, key) -%}
    {{ adapter.dispatch('json_text')(json, key) }}
{%- endmacro %}

{% macro duckdb__json_text(json, key) -%}
    json_extract_string({{ json }}, '$.{{ key }}')
{%- endmacro %}

{% macro spark__json_text(json, key) -%}
    get_json_object({{ json }}, '$.{{ key }}')
{%- endmacro %}
