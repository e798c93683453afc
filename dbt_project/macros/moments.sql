{# Pooling groups of users, each with its means and covariances, around the pooled means centre_0, centre_1... #}

{% macro pooled_means(variables) %}
    {% set means = [] %}
    {% for i in variables %}{% do means.append('min(centre_' ~ i ~ ')') %}{% endfor %}
    {{ return(array_of(means)) }}
{% endmacro %}

{% macro pooled_products(variables) %}
    {% set pattern = 'sum(users * (covariance_{i}_{j} + (mean_{i} - centre_{i}) * (mean_{j} - centre_{j})))' %}
    {% set products = [] %}
    {% for i in variables %}
        {% for j in range(i + 1) %}{% do products.append(pattern.format(i=i, j=j)) %}{% endfor %}
    {% endfor %}
    {{ return(array_of(products)) }}
{% endmacro %}
