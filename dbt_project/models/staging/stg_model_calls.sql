select * from {{ ref('base_model_calls') }}
where copy = 'kept' and doubt is null
