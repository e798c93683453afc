{# What a run must redo. Each drop_* macro is the pre-hook of a `refreshed` model. #}

{# The rows of a log that were added or removed since the last finished run. #}
{% macro changed_rows(log, columns) -%}
    select {{ columns }} from {{ source('raw', log) }}
    where file_id > {{ var('last_file_id') }} and problem is null
    union all
    select {{ columns }} from {{ source('raw', 'removed_rows') }}
    where log = '{{ log }}'
{%- endmacro %}

{# Whether a row of `relation` shares these keys with a changed row of the log. #}
{% macro has_changed(relation, log, keys) -%}
    {#- Named even when unused, so that dbt sees the lineage. -#}
    {%- set changed = changed_rows(log, keys | join(', ')) -%}
    {%- if var('last_file_id') -%}
    exists (
        select 1 from ({{ changed }}) as changed
        where {% for key in keys %}changed.{{ key }} = {{ relation }}.{{ key }}{{ ' and ' if not loop.last }}{% endfor %}
    )
    {%- else -%}
    true
    {%- endif %}
{%- endmacro %}

{% macro drop_changed(log, keys) -%}
    {{ delete_where(has_changed('kept', log, keys)) }}
{%- endmacro %}

{# The rows of stale users: all of them, or only those of sessions that were open when the change happened. #}
{% macro drop_stale_users(sessions=false) -%}
    {% set is_stale %}
        exists (
            select 1 from {{ ref('int_stale_users') }} as stale
            where
                stale.scope_id = kept.scope_id and stale.user_key = kept.user_key
                {% if sessions %} and stale.stale_from_us < kept.closes_us {% endif %}
        )
    {% endset %}
    {{ delete_where(is_outdated('scope_id', 'scopes'), is_stale) }}
{%- endmacro %}

{# The rows that `of_stale_users` selects for. #}
{% macro drop_stale_sums(scope) -%}
    {% set is_stale %}
        exists (
            select 1 from {{ ref('int_stale_users') }} as stale
            inner join {{ source('plan', 'analyses') }} as analyses on stale.scope_id = analyses.{{ scope }}
            where analyses.analysis_id = kept.analysis_id and stale.user_key = kept.user_key
        )
    {% endset %}
    {{ delete_where(is_outdated('analysis_id', 'analyses'), is_stale) }}
{%- endmacro %}

{# The rows of stale analyses: all of them, or only those of stale cutoffs. #}
{% macro drop_stale_analyses(condition='true') -%}
    {% set is_stale %}
        exists (
            select 1 from {{ ref('int_stale_analyses') }} as stale
            where stale.analysis_id = kept.analysis_id and {{ condition }}
        )
    {% endset %}
    {{ delete_where(is_outdated('analysis_id', 'analyses'), is_stale) }}
{%- endmacro %}

{# Whether a row's scope or analysis has left the plan, or is to be built from nothing. #}
{% macro is_outdated(id, planned) -%}
    not exists (
        select 1 from {{ source('plan', planned) }} as planned
        where planned.{{ id }} = kept.{{ id }} and not planned.is_new
    )
{%- endmacro %}

{% macro drop_stale_cutoffs() -%}
    {{ drop_stale_analyses('stale.first_cutoff <= kept.cutoff') }}
{%- endmacro %}
