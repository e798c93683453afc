select * from {{ ref('base_tool_calls') }}
where copy = 'kept'
