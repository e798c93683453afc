{# A design's measures fill the columns measure_0, measure_1 and so on, as warehouse/measures.py defines them. #}

{# The terms of a measure that read one source. Each names the analyses that have it, or none for all. #}
{% macro terms_at(terms, source, position) %}
    {{ return(var(terms) | selectattr('source', '==', source) | selectattr('position', '==', position) | list) }}
{% endmacro %}

{% macro by_analysis(terms, values) -%}
    {%- if not terms -%}
        null::double
    {%- elif terms[0].analyses is none -%}
        ({{ values[0] }})::double
    {%- else -%}
        (case {% for term in terms %}when analysis_id in ({{ term.analyses | join(', ') }}) then {{ values[loop.index0] }} {% endfor %}end)::double
    {%- endif -%}
{%- endmacro %}

{# What a row of `source` adds to the measure at a position. #}
{% macro row_value(variable, source, position) -%}
    {%- set terms = terms_at(variable, source, position) -%}
    {{ by_analysis(terms, terms | map(attribute='value') | list) }}
{%- endmacro %}

{# An aggregate: what one session's rows add. A term with `once` adds that much if the session has any such row. #}
{% macro session_total(variable, source, position, weight='1') -%}
    {%- set terms = terms_at(variable, source, position) -%}
    {%- set totals = [] -%}
    {%- for term in terms -%}
        {%- set total = 'coalesce(sum(' ~ weight ~ ' * (' ~ term.value ~ ')), 0)' -%}
        {%- do totals.append(term.once ~ ' * least(' ~ total ~ ', 1)' if term.once else total) -%}
    {%- endfor -%}
    {{ by_analysis(terms, totals) }}
{%- endmacro %}

{% macro positions_of(terms) %}
    {{ return(var(terms) | map(attribute='position') | unique | sort) }}
{% endmacro %}

{% macro measure_columns(positions, prefix='') %}
    {% set names = [] %}
    {% for position in positions %}{% do names.append(prefix ~ 'measure_' ~ position) %}{% endfor %}
    {{ return(names) }}
{% endmacro %}

{#
  Each user's totals at each of the `looks`, in the columns measure_N, and their history in past_measure_N.
  The newest look's are stored. Only a first run or a late file asks for earlier ones.
#}
{% macro running_totals(looks, positions) -%}
    {% set names = measure_columns(positions) %}
    {% set past_names = measure_columns(positions, 'past_') %}
    with
    earlier_looks as (
        select analysis_id, day from {{ looks }} where not is_newest
    ),

    periods as (
        select analysis_id, max(day) as last_look from earlier_looks group by all
    ),

    running as (
        select
            measures.analysis_id,
            unit_key,
            day as from_day,
            {% for name in names %}
            sum({{ name }}) over so_far as {{ name }},
            {% endfor %}
            lead(day) over (partition by measures.analysis_id, unit_key order by day) as next_day
        from {{ ref('fct_measures') }} as measures
        inner join periods on measures.analysis_id = periods.analysis_id and day <= periods.last_look
        where day >= 0
        window so_far as (partition by measures.analysis_id, unit_key order by day rows unbounded preceding)
    )

    select
        running.analysis_id,
        earlier_looks.day,
        false as is_newest,
        running.unit_key,
        newest.arm_index,
        {% for name in names %}running.{{ name }}, {% endfor %}{{ past_names | join(', ') }}
    from running
    inner join {{ ref('fct_user_totals') }} as newest
        on running.analysis_id = newest.analysis_id and running.unit_key = newest.unit_key
    inner join earlier_looks
        on
            running.analysis_id = earlier_looks.analysis_id
            and earlier_looks.day >= running.from_day
            and earlier_looks.day < coalesce(running.next_day, 1000000)
    union all
    select newest.analysis_id, looks.day, true, unit_key, arm_index, {{ (names + past_names) | join(', ') }}
    from {{ ref('fct_user_totals') }} as newest
    inner join {{ looks }} as looks on newest.analysis_id = looks.analysis_id and looks.is_newest
{%- endmacro %}

{# The numerator or the denominator that a row of `ratios` names. A measure of distinct users is at most 1. #}
{% macro ratio_part(part, prefix='', among='ratio_positions') -%}
    least({{ measure_at('ratios.' ~ part ~ '_position', var(among), prefix) }}, ratios.{{ part }}_most)
{%- endmacro %}

{# The measure whose position is `index`, which is one of `positions`. #}
{% macro measure_at(index, positions, prefix='') -%}
    case {{ index }}
        {% for position in positions -%}
        when {{ position }} then {{ prefix }}measure_{{ position }}
        {% endfor -%}
    end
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
