{# Few rows are delivered twice, so only those are sorted and stored. `owner` and row_key identify a row. #}

{#
  Each copy, with what becomes of it in `copy`: kept, repeat or conflicting_copy. The other columns break ties in time,
  so that the order of arrival never matters. A row keeps the time of its earliest copy, whichever values win.
  A conflicting copy comes with a row `replaced`, which has the values that it would take the place of.
  Calls that name different users or sessions are never copies, though a sub-agent may give them the same ids.
#}
{% macro repeated_rows(log, owner) -%}
    {% set policy = var('copies').get(log) %}
    {% set values = logged_columns(log) %}
    {% set in_order -%}
        order by ts_us
        {%- for name in values %}, {{ sortable_array(name) if name in ['arguments', 'attributes'] else name }} nulls last
        {%- endfor %}
    {%- endset %}
    {% set named = named_owners(log) %}
    {% set same_ids = 'partition by ' ~ owner ~ ', row_key' %}
    {% set own = same_ids ~ (', ' if named) ~ named | join(', ') %}
    with
    repeated as (
        select {{ owner }}, row_key, min(slot) as first_slot
        from {{ source('raw', log) }}
        {% if first_stale_utc_day() > 0 %}
        semi join (
            select {{ owner }}, row_key from {{ source('raw', log) }} where slot >= {{ first_stale_slot() }}
        ) as recent using ({{ owner }}, row_key)
        {% endif %}
        where problem is null
        group by all
        having count(*) > 1
    ),

    -- A copy that names no user or session takes the one that the others name.
    delivered as (
        select
            {% for name in named %}
            {% set given = 'nullif(session_key, 0)' if name == 'session_key' else name %}
            case
                when min({{ given }}) over ({{ same_ids }}) = max({{ given }}) over ({{ same_ids }})
                    then min({{ given }}) over ({{ same_ids }})
                else {{ name }}
            end as {{ name }},
            {% endfor %}
            {{ owner }}, row_key, slot, ts_us, {{ values | join(', ') }}
        from {{ source('raw', log) }}
        semi join repeated using ({{ owner }}, row_key)
        where problem is null and slot >= (select min(first_slot) from repeated)
    ),

    ordered as (
        select
            *,
            min(ts_us) over ({{ own }}) as first_us,
            row_number() over ({{ own }} {{ in_order }}) as place
        from delivered
    ),

    copies as (
        select
            *,
            case
                when place = 1 then 'kept'
                {% if not policy %}
                when place = min(place) over ({{ own }}, {{ compared_columns(log) | join(', ') }}) then 'conflicting_copy'
                {% endif %}
                else 'repeat'
            end as copy
        from ordered
    ),

    with_replaced as (
        select
            {{ ([owner] + named) | join(', ') }}, row_key, slot, copy,
            {% for name in values %}
            {{ 'first_value(' ~ name ~ ') over (' ~ own ~ ' order by place desc)' if policy == 'latest' else name }}
                as {{ name }},
            {% endfor %}
            case when copy = 'repeat' then ts_us else first_us end as ts_us
        from copies
        union all
        select
            {{ ([owner] + named) | join(', ') }}, row_key, slot, 'replaced' as copy,
            {% for name in values %}lag({{ name }}) over ({{ own }} order by place) as {{ name }}, {% endfor %}
            first_us as ts_us
        from copies
        where copy != 'repeat'
        qualify place > 1
    )

    select *, {{ utc_day('slot') }} as utc_day from with_replaced
    where slot >= {{ first_stale_slot() }}
    {% if policy != 'latest' %}
    qualify bool_or(copy != 'kept') over ({{ same_ids }}, slot)
    {% endif %}
{%- endmacro %}

{% macro named_owners(log) %}
    {{ return([] if log == 'outcomes' else ['user_key', 'session_key']) }}
{% endmacro %}

{% macro every_copy(log, owner, repeats) -%}
    {% set keys = ([owner] + named_owners(log)) | join(', ') %}
    select {{ keys }}, slot, ts_us, {{ logged_columns(log) | join(', ') }}, 'kept' as copy
    from {{ source('raw', log) }} as delivered
    anti join (select {{ owner }} as owner, row_key as repeated_key, slot as repeated_slot from {{ repeats }}) as repeats
        on delivered.{{ owner }} = repeats.owner and row_key = repeated_key and slot = repeated_slot
    where problem is null
    union all
    select {{ keys }}, slot, ts_us, {{ logged_columns(log) | join(', ') }}, copy
    from {{ repeats }}
{%- endmacro %}

{# The same for calls. One whose id joins no turn takes the id of the turn that base_placed_calls found for it. #}
{% macro every_call(log) -%}
    {% set copies = every_copy(log, 'invocation_key', ref('base_repeated_' ~ log)) %}
    {% set placed = ref('base_placed_calls') %}
    {% if var('has_owned_calls') %}
    select
        coalesce(placed.turn_key, invocation_key) as invocation_key, slot, ts_us, {{ logged_columns(log) | join(', ') }},
        copy, placed.doubt, placed.turn_key is not null as is_placed
    from ({{ copies }}) as calls
    left join {{ placed }} as placed
        on calls.invocation_key = placed.logged_key and calls.ts_us = placed.logged_us
        and calls.user_key is not distinct from placed.user_key and calls.session_key = placed.session_key
    {% else %}
    select
        invocation_key, slot, ts_us, {{ logged_columns(log) | join(', ') }},
        copy, null::string as doubt, false as is_placed
    from ({{ copies }}) as calls
    {% endif %}
{%- endmacro %}

{# An aggregate of a turn's model calls. A sub-agent's success does not make up for the failure of the turn's own. #}
{% macro is_answered(is_ok, is_placed) -%}
    coalesce(bool_or(case when not {{ is_placed }} then {{ is_ok }} end), bool_or({{ is_ok }}))
{%- endmacro %}

{% macro usable(log) -%}
    (select * from {{ source('raw', log) }} where problem is null)
{%- endmacro %}
