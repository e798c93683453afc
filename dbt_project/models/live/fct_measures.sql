{{ config(pre_hook="{{ add_measure_columns() }}") }}
{% do read_by_measures() %}

with
days as (
    {{ stale_analysis_days() }}
),

members as (
    {{ stale_members() }}
),

-- One query for each set of metrics. `liftgate dbt compile -s fct_measures` prints them.
sums as (
    {% for query in var('sum_queries') %}
    select
        {% for name in measure_names() %}
        {{ name if name in query.columns else 'null' }}::double as {{ name }},
        {% endfor %}
        analysis_id, day, unit_key
    from ({{ query.sql }}) as compiled
    union all
    {% endfor %}
    select {% for name in measure_names() %}null::double as {{ name }}, {% endfor %}analysis_id, day, unit_key
    from members
    semi join days using (analysis_id)
    where false
)

select
    sums.*,
    members.arm_index,
    sums.day - members.day as days_since_exposure
from sums
-- History has no arm, because a user may enrol after it was summed.
left join members on sums.analysis_id = members.analysis_id and sums.unit_key = members.unit_key and sums.day >= 0
where members.arm_index is not null or sums.day < 0
