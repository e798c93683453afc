select * from {{ ref('base_model_calls') }}
where copy = 'kept'
