{{ config(materialized='view') }}

{% set names = ['analysis_id', 'user_key', 'arm_index', 'to_cutoff', 'sessions'] + session_sums() + event_columns() %}

select
    {% for name in names %}
    {{ name }},
    {% endfor %}
    from_cutoff,
    0 as segment_id
from {{ ref('int_user_days') }}
union all
select
    {% for name in names %}
    sums.{{ name }},
    {% endfor %}
    sums.to_cutoff as from_cutoff,
    segments.segment_id
from {{ ref('int_user_days') }} as sums
inner join {{ ref('int_stale_analyses') }} as analyses
    on sums.analysis_id = analyses.analysis_id and sums.to_cutoff = analyses.last_cutoff
inner join {{ ref('int_user_segments') }} as segments
    on sums.analysis_id = segments.analysis_id and sums.user_key = segments.user_key
