{#
  Few rows are delivered twice, so only those are sorted and stored. `owner` and row_key identify a row.
  The earliest copy wins; the other columns break ties, so that the order of arrival never matters.
#}
{% macro first_copies(log, owner, columns) -%}
    with

    delivered as (
        select * from {{ source('raw', log) }} where problem is null
    ),

    repeated as (
        select {{ owner }}, row_key
        from delivered
        where {{ has_changed('delivered', log, [owner, 'row_key']) }}
        group by all
        having count(*) > 1
    )

    select {{ owner }}, row_key, slot, ts_us, {{ columns | join(', ') }}
    from {{ source('raw', log) }}
    semi join repeated using ({{ owner }}, row_key)
    where problem is null
    qualify row_number() over (
        partition by {{ owner }}, row_key
        order by ts_us{% for column in columns %}, {{ column }} nulls last{% endfor %}
    ) = 1
{%- endmacro %}

{% macro each_once(log, owner, columns, first_copies) -%}
    select {{ owner }}, slot, ts_us, {{ columns | join(', ') }}
    from {{ source('raw', log) }}
    anti join {{ first_copies }} using ({{ owner }}, row_key)
    where problem is null
    union all
    select {{ owner }}, slot, ts_us, {{ columns | join(', ') }}
    from {{ first_copies }}
{%- endmacro %}

{% macro logged_columns(log) %}
    {{ return({
        'model_calls': ['model_version', 'is_ok', 'input_tokens', 'cached_tokens', 'output_tokens', 'cost_usd'],
        'tool_calls': ['is_ok', 'tool', 'arguments', 'status', 'effect'],
        'outcomes': ['session_key', 'event', 'value'],
    }[log]) }}
{% endmacro %}
