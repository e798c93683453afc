{% test one_row_per(model, columns) %}
    select {{ columns | join(', ') }} from {{ model }} group by all having count(*) > 1
{% endtest %}

{% test always(model, condition) %}
    select * from {{ model }} where not coalesce({{ condition }}, false)
{% endtest %}
