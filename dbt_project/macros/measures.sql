{# A design's measures fill the columns measure_0, measure_1 and so on, as warehouse/measures.py defines them. #}

{# What a row of `source` adds to the measure at a position. #}
{% macro measure_value(source, position) -%}
    {%- set terms = var('measures') | selectattr('source', '==', source) | selectattr('position', '==', position) | list -%}
    {%- if not terms -%}
        null
    {%- elif terms[0].analyses is none -%}
        {{ terms[0].value }}
    {%- else -%}
        case {% for term in terms %}when analysis_id in ({{ term.analyses | join(', ') }}) then {{ term.value }} {% endfor %}end
    {%- endif -%}
{%- endmacro %}

{% macro measure_columns(positions, prefix='') %}
    {% set names = [] %}
    {% for position in positions %}{% do names.append(prefix ~ 'measure_' ~ position) %}{% endfor %}
    {{ return(names) }}
{% endmacro %}

{#
  Each user's totals at each of the `looks`, in the columns measure_N, and their history in past_measure_N.
  The days up to the first look are added up first, so that a run with one new look sorts one row a user.
#}
{% macro running_totals(looks, positions) -%}
    {% set names = measure_columns(positions) + measure_columns(positions, 'past_') %}
    with
    periods as (
        select analysis_id, min(day) as first_look, max(day) as last_look from {{ looks }} group by all
    ),

    daily as (
        select
            measures.analysis_id,
            measures.user_key,
            greatest(measures.day, periods.first_look) as day,
            {% for name in measure_columns(positions) %}
            sum(case when measures.day >= 0 then {{ name }} else 0 end) as {{ name }},
            sum(case when measures.day < 0 then {{ name }} else 0 end) as past_{{ name }},
            {% endfor %}
            max(measures.arm_index) as arm_index
        from {{ ref('fct_measures') }} as measures
        inner join periods on measures.analysis_id = periods.analysis_id and measures.day <= periods.last_look
        group by 1, 2, 3
    ),

    running as (
        select
            analysis_id,
            user_key,
            arm_index,
            day as from_day,
            {% for name in names %}
            sum({{ name }}) over so_far as {{ name }},
            {% endfor %}
            lead(day) over (partition by analysis_id, user_key order by day) as next_day
        from daily
        window so_far as (partition by analysis_id, user_key order by day rows unbounded preceding)
    )

    select running.analysis_id, looks.day, looks.is_newest, running.user_key, running.arm_index, {{ names | join(', ') }}
    from running
    inner join {{ looks }} as looks
        on
            running.analysis_id = looks.analysis_id
            and looks.day >= running.from_day
            and looks.day < coalesce(running.next_day, 1000000)
    where running.arm_index is not null
{%- endmacro %}

{# The numerator or the denominator that a row of `ratios` names. A measure of distinct users is at most 1. #}
{% macro ratio_part(part, prefix='') -%}
    least(
        case ratios.{{ part }}_position
            {% for position in var('ratio_positions') -%}
            when {{ position }} then {{ prefix }}measure_{{ position }}
            {% endfor -%}
        end,
        ratios.{{ part }}_most
    )
{%- endmacro %}

{# A user beyond either cap has both parts scaled down alike, which keeps their own ratio. They stay one user. #}
{% macro capped(part, prefix='') -%}
    case
        when (numerator_cap is null and denominator_cap is null) or {{ part }}_is_users then {{ prefix ~ part }}
        else {{ prefix ~ part }} * least(
            1,
            numerator_cap / nullif(abs({{ prefix }}numerator), 0),
            denominator_cap / nullif(abs({{ prefix }}denominator), 0)
        )
    end
{%- endmacro %}

{# A column of the first exposure as a number: true is 1, false is 0, and other text is null. #}
{% macro attribute_number(attributes, position) -%}
    {% set text = item_at(attributes, position) -%}
    {% set number = text_as_number(text) -%}
    case
        when abs({{ number }}) < 1e50 then {{ number }}
        when lower({{ text }}) = 'true' then 1
        when lower({{ text }}) = 'false' then 0
    end
{%- endmacro %}
