{# Few rows are delivered twice, so only those are sorted and stored. `owner` and row_key identify a row. #}

{# The earliest copy wins. The other columns break ties, so that the order of arrival never matters. #}
{% macro repeated_rows(log, owner) -%}
    with
    repeated as (
        select {{ owner }}, row_key
        from {{ source('raw', log) }}
        {% if first_stale_utc_day() %}
        semi join (
            select {{ owner }}, row_key from {{ source('raw', log) }} where slot >= {{ first_stale_slot() }}
        ) as recent using ({{ owner }}, row_key)
        {% endif %}
        where problem is null
        group by all
        having count(*) > 1
    ),

    copies as (
        select
            {{ owner }},
            row_key,
            slot,
            ts_us,
            {{ logged_columns(log) | join(', ') }},
            row_number() over (
                partition by {{ owner }}, row_key
                order by ts_us{% for column in logged_columns(log) %}, {{ column }} nulls last{% endfor %}
            ) = 1 as is_first,
            {{ utc_day('slot') }} as utc_day
        from {{ source('raw', log) }}
        semi join repeated using ({{ owner }}, row_key)
        where problem is null
    )

    select * from copies
    where slot >= {{ first_stale_slot() }}
    qualify bool_or(not is_first) over (partition by {{ owner }}, row_key, slot)
{%- endmacro %}

{% macro each_once(log, owner, repeats) -%}
    select {{ owner }}, slot, ts_us, {{ logged_columns(log) | join(', ') }}
    from {{ source('raw', log) }} as delivered
    anti join (select {{ owner }} as owner, row_key as repeated_key, slot as repeated_slot from {{ repeats }}) as repeats
        on delivered.{{ owner }} = repeats.owner and row_key = repeated_key and slot = repeated_slot
    where problem is null
    union all
    select {{ owner }}, slot, ts_us, {{ logged_columns(log) | join(', ') }}
    from {{ repeats }}
    where is_first
{%- endmacro %}
