with
days as (
    {{ stale_analysis_days() }}
),

members as (
    {{ stale_members() }}
)

select
    days.analysis_id,
    days.day,
    members.arm_index,
    models.model_version,
    {% for name in ['calls', 'unpriced_calls', 'calls_without_input', 'calls_without_output', 'calls_without_cost'] %}
    sum(models.{{ name }})::bigint as {{ name }},
    {% endfor %}
    count(*) as sessions,
    bool_or(models.has_default_price) as has_default_price,
    max(models.most_priced_input_tokens) as most_priced_input_tokens
from {{ ref('fct_session_models') }} as models
inner join days on models.scope_id = days.scope_id and models.day = days.scope_day
inner join members on days.analysis_id = members.analysis_id and models.unit_key = members.unit_key
group by all
