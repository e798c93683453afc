{#
  Reading the range of days to build. Liftgate works it out in warehouse/staleness.py, and passes it as variables.
  Without them, a table that exists is left as it is, and one that is new or fully refreshed gets every day.
#}

{% macro stale_ranges() %}
    {% if var('stale_days') is not none %}
        {{ return(var('stale_days')) }}
    {% endif %}
    {{ return([] if is_incremental() else [{'ids': none, 'first': none, 'first_filed': none, 'last': none}]) }}
{% endmacro %}

{#
  Whether a day of the scope or analysis `id` is to be built. Without `day`, whether any of its days is.
  A row that may belong to any day from `earliest` through `day` is selected if one of those is.
#}
{% macro is_stale(id, day=none, earliest=none, start='first') -%}
    {%- set conditions = [] -%}
    {%- for range in stale_ranges() -%}
        {%- set parts = ['true' if range.ids is none else id ~ ' in (' ~ range.ids | join(', ') ~ ')'] -%}
        {%- if day and range[start] is not none %}{% do parts.append(day ~ ' >= ' ~ range[start]) %}{% endif -%}
        {%- if day and range.last is not none %}{% do parts.append((earliest or day) ~ ' <= ' ~ range.last) %}{% endif -%}
        {%- do conditions.append('(' ~ parts | join(' and ') ~ ')') -%}
    {%- endfor -%}
    {{ _any_of(conditions) }}
{%- endmacro %}

{# The same for rows that are filed by their own time. A change reaches those one day back, not a whole window. #}
{% macro is_stale_filed(id, day) -%}
    {{ is_stale(id, day, start='first_filed') }}
{%- endmacro %}

{# Whether a day comes before those that are to be built. #}
{% macro precedes_stale(id, day) -%}
    {%- set conditions = [] -%}
    {%- for range in stale_ranges() if range.first is not none -%}
        {%- do conditions.append('(' ~ id ~ ' in (' ~ range.ids | join(', ') ~ ') and ' ~ day ~ ' < ' ~ range.first ~ ')') -%}
    {%- endfor -%}
    {{ _any_of(conditions) }}
{%- endmacro %}

{# Spark would read `where (false)` after a table as an alias with a column list. #}
{% macro _any_of(conditions) -%}
    ({{ conditions | join(' or ') or '1 = 0' }})
{%- endmacro %}

{# Models about whole logs go by UTC days since 1970. They are built from this day on. #}
{% macro first_stale_utc_day() %}
    {% if var('first_stale_utc_day') is not none %}
        {{ return(var('first_stale_utc_day')) }}
    {% endif %}
    {{ return(1000000 if is_incremental() else 0) }}
{% endmacro %}

{% macro first_stale_slot() %}
    {{ return(96 * first_stale_utc_day()) }}
{% endmacro %}

{% macro utc_day(slot) -%}
    {{ whole_division(slot, 96) }}::int
{%- endmacro %}

{# The one pre-hook of every incremental model. An overwrite alone would keep a day that has lost all its rows. #}
{% macro delete_stale_days() -%}
    {%- if is_incremental() -%}
        {{ adapter.dispatch('delete_stale_days', 'liftgate')(config.get('partition_by')) }}
    {%- endif -%}
{%- endmacro %}

{% macro duckdb__delete_stale_days(partitions) -%}
    delete from {{ this }}
    {% if partitions == ['utc_day'] -%}
    where utc_day >= {{ first_stale_utc_day() }}
    {%- else -%}
    where {{ is_stale_filed(*partitions) if 'filed_day' in partitions else is_stale(*partitions) }}
    {%- endif %}
{%- endmacro %}

{# Parquet cannot be deleted from, so Spark drops the partitions. #}
{% macro spark__delete_stale_days(partitions) -%}
    {%- set specs = [] -%}
    {%- for row in run_query('show partitions ' ~ this).rows -%}
        {%- set values = modules.re.findall('=(-?[0-9]+)', row[0]) | map('int') | list -%}
        {%- set day = values[1] if values | length > 1 else none -%}
        {%- set spec = 'partition (' ~ row[0].replace('/', ', ') ~ ')' -%}
        {%- if partitions == ['utc_day'] -%}
            {%- if values[0] >= first_stale_utc_day() %}{% do specs.append(spec) %}{% endif -%}
        {%- else -%}
            {%- for range in stale_ranges() if values[0] in range.ids -%}
                {%- set first = range.first_filed if 'filed_day' in partitions else range.first -%}
                {%- if day is none or ((first is none or day >= first) and (range.last is none or day <= range.last)) -%}
                    {%- do specs.append(spec) -%}
                {%- endif -%}
            {%- endfor -%}
        {%- endif -%}
    {%- endfor -%}
    {%- if specs %}alter table {{ this }} drop {{ specs | join(', ') }}{% endif -%}
{%- endmacro %}
