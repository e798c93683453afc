{#
  What the copies of one trial share. Without an invocation_id they also share their time, because each run of a
  golden set numbers its trials anew.
#}
{% macro trial_id_parts(trials) %}
    {% set parts = ['case when ' ~ trials ~ '.invocation_id is null then ' ~ trials ~ '.ts_us end'] %}
    {% for name in [
        'experiment', 'arm', 'case_id', 'trial', 'invocation_id', 'variant_digest', 'code_digest', 'case_digest',
        'draw', 'draw_series'
    ] %}
        {% do parts.append(trials ~ '.' ~ name) %}
    {% endfor %}
    {{ return(parts) }}
{% endmacro %}

{# The columns in which two copies of a trial can disagree. They also break ties in time. #}
{% macro trial_values() %}
    {{ return(['score', 'status', 'latency_ms', 'output', 'input', 'expected_output', 'rationale']) }}
{% endmacro %}
