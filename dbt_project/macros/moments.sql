{# The variables whose moments Python needs: the metric, its history, and each CUPED column with a flag for having it. #}
{% macro pair_variables() %}
    {% set names = ['anchored_numerator', 'denominator', 'past_anchored_numerator', 'past_denominator'] %}
    {% for number in range(1, var('covariate_count') + 1) %}
        {% do names.extend(['covariate_' ~ number, 'has_covariate_' ~ number]) %}
    {% endfor %}
    {{ return(names) }}
{% endmacro %}

{% macro means(variables) %}
    {% set items = [] %}
    {% for name in variables %}{% do items.append('avg(' ~ name ~ ')') %}{% endfor %}
    {{ return(array_of(items)) }}
{% endmacro %}

{# The lower triangle, row by row, of the summed products of deviations from the means. #}
{% macro centred_products(variables) %}
    {% set items = [] %}
    {% for one in variables %}
        {% for other in variables[:loop.index] %}
            {% do items.append('count(*) * covar_pop(' ~ one ~ ', ' ~ other ~ ')') %}
        {% endfor %}
    {% endfor %}
    {{ return(array_of(items)) }}
{% endmacro %}

{# One row per look, ratio metric, user and segment, with the variables above. Only the newest look has segments. #}
{% macro user_pairs(looks) -%}
    {% set covariates = range(1, var('covariate_count') + 1) %}
    with
    totals as (
        {{ running_totals(looks, var('ratio_positions')) }}
    ),

    daily_values as (
        select
            ratios.analysis_id,
            ratios.metric_index,
            measures.day,
            sum({{ ratio_part('numerator') }}) as numerator,
            sum({{ ratio_part('denominator') }}) as denominator
        from {{ ref('fct_measures') }} as measures
        inner join {{ source('plan', 'ratios') }} as ratios on measures.analysis_id = ratios.analysis_id
        where ratios.sums_values and measures.day >= 0 and ratios.analysis_id in (select analysis_id from {{ looks }})
        group by all
    ),

    -- Logged values can dwarf their spread. Taking a typical ratio off first keeps the spread's digits.
    ratios as (
        select
            ratios.*,
            looks.day,
            caps.numerator_cap,
            caps.denominator_cap,
            coalesce(sum(daily_values.numerator) / nullif(sum(daily_values.denominator), 0), 0) as anchor
        from {{ source('plan', 'ratios') }} as ratios
        inner join {{ looks }} as looks on ratios.analysis_id = looks.analysis_id
        left join {{ ref('metric_caps') }} as caps
            on ratios.analysis_id = caps.analysis_id and ratios.metric_index = caps.metric_index and looks.day = caps.day
        left join daily_values
            on
                ratios.analysis_id = daily_values.analysis_id
                and ratios.metric_index = daily_values.metric_index
                and looks.day >= daily_values.day
        group by all
    ),

    covariates as (
        select
            members.analysis_id,
            {% for number in covariates %}
            {{ attribute_number('members.attributes', item_at('analyses.covariate_positions', number)) }}
                as covariate_{{ number }},
            {% endfor %}
            members.unit_key
        from {{ ref('dim_members') }} as members
        inner join {{ source('plan', 'analyses') }} as analyses on members.analysis_id = analyses.analysis_id
        where members.analysis_id in (select analysis_id from {{ looks }})
    ),

    uncapped as (
        select
            ratios.*,
            totals.unit_key,
            totals.arm_index,
            coalesce(segments.segment_id, 0) as segment_id,
            {% for number in covariates %}
            covariates.covariate_{{ number }},
            {% endfor %}
            {{ ratio_part('numerator') }} as numerator,
            {{ ratio_part('denominator') }} as denominator,
            {{ ratio_part('numerator', 'past_') }} as past_numerator,
            {{ ratio_part('denominator', 'past_') }} as past_denominator
        from totals
        left join {{ ref('dim_segments') }} as segments
            on totals.analysis_id = segments.analysis_id and totals.unit_key = segments.unit_key and totals.is_newest
        {% if covariates %}
        inner join covariates on totals.analysis_id = covariates.analysis_id and totals.unit_key = covariates.unit_key
        {% endif %}
        inner join ratios on totals.analysis_id = ratios.analysis_id and totals.day = ratios.day
    ),

    pairs as (
        select
            analysis_id,
            day,
            metric_index,
            arm_index,
            segment_id,
            unit_key,
            anchor,
            {% for number in covariates %}
            coalesce(covariate_{{ number }}, 0) as covariate_{{ number }},
            (covariate_{{ number }} is not null)::int::double as has_covariate_{{ number }},
            {% endfor %}
            {{ capped('numerator') }} as numerator,
            {{ capped('denominator') }} as denominator,
            {{ capped('numerator', 'past_') }} as past_numerator,
            {{ capped('denominator', 'past_') }} as past_denominator
        from uncapped
    )

    select
        *,
        numerator - anchor * denominator as anchored_numerator,
        past_numerator - anchor * past_denominator as past_anchored_numerator
    from pairs
{%- endmacro %}

{# An aggregate: a twentieth of the total, or twenty times the usual size if that is more. Null if no user has that much. #}
{% macro dominant_size(part) -%}
    {% set total, largest = 'sum(abs(' ~ part ~ '))', 'max(abs(' ~ part ~ '))' -%}
    {% set others = 'count(nullif(' ~ part ~ ', 0)) - 1' -%}
    {% set size = 'greatest(' ~ total ~ ' / 20, 20 * (' ~ total ~ ' - ' ~ largest ~ ') / greatest(' ~ others ~ ', 1))' -%}
    case when {{ others }} >= 5 and {{ largest }} >= {{ size }} then {{ size }} end
{%- endmacro %}
