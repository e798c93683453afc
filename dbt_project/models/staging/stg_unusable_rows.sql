{% for log in ['exposures', 'model_calls', 'tool_calls', 'outcomes'] %}
select
    '{{ log }}' as log,
    file_id,
    slot,
    problem,
    {{ 'user_key' if log in ('exposures', 'outcomes') else 'null' }} as user_key,
    {{ 'nullif(session_key, 0)' if log in ('exposures', 'outcomes') else 'null' }} as session_key,
    {{ 'null' if log in ('exposures', 'outcomes') else 'invocation_key' }} as invocation_key,
    {{ 'event' if log == 'outcomes' else 'null' }} as event
from {{ source('raw', log) }}
where problem != 'excluded'
{{ 'union all' if not loop.last }}
{% endfor %}
