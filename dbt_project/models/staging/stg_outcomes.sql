select * from {{ ref('base_outcomes') }}
where copy = 'kept'
