select * from {{ ref('base_tool_calls') }}
where copy = 'kept' and doubt is null
