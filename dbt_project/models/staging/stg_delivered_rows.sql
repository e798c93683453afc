{% for log in ['model_calls', 'tool_calls', 'scores'] %}
select '{{ log }}' as log, file_id, invocation_key, problem, example from {{ source('raw', log) }}
where problem is distinct from 'excluded'
{{ 'union all' if not loop.last }}
{% endfor %}
