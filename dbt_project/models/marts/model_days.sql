{{ config(pre_hook="{{ drop_stale_analyses() }}") }}

select
    analyses.analysis_id,
    models.day,
    members.arm_index,
    models.model_version,
    {% for name in ['calls', 'unpriced_calls', 'calls_without_input', 'calls_without_output', 'calls_without_cost'] %}
    sum(models.{{ name }})::bigint as {{ name }},
    {% endfor %}
    count(*) as sessions
from {{ ref('int_session_models') }} as models
inner join {{ ref('int_stale_analyses') }} as analyses on models.scope_id = analyses.scope_id
inner join {{ ref('int_members') }} as members
    on analyses.analysis_id = members.analysis_id and models.user_key = members.user_key
where members.arm_index is not null
group by all
